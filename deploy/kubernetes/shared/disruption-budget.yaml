apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: whystop
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: whystop
