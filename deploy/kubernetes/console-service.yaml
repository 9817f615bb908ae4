# Plain HTTP, within the cluster only. docs/console.md says how to put TLS and single sign-on before it.
apiVersion: v1
kind: Service
metadata:
  name: filterd-console
  labels: {app.kubernetes.io/name: filterd-console}
spec:
  type: ClusterIP
  selector: {app.kubernetes.io/name: filterd-console}
  ports:
    - {name: console, port: 8470, targetPort: console}
