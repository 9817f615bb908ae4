# Holds the console's archive. Keep it larger than the setting archive_size (10GB), and off network file systems.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: filterd-console-archive
  labels: {app.kubernetes.io/name: filterd-console}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 12Gi}
