apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: filterd
  labels: {app.kubernetes.io/name: filterd}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # a broker outage must not block the draining of a node
  selector:
    matchLabels: {app.kubernetes.io/name: filterd}
