# Only for Prometheus, which must reach each replica, and most of all one that is not ready.
apiVersion: v1
kind: Service
metadata:
  name: filterd
  labels: {app.kubernetes.io/name: filterd}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: filterd}
  ports:
    - {name: http, port: 9464, targetPort: http}
