# Holds filterd.model. Whatever trains it writes here, and every replica reloads.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: filterd-models
  labels: {app.kubernetes.io/name: filterd}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 4Gi}
