# By pod and not by Service: a sidecar has none, and a draining pod must still be scraped.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: whystop
spec:
  namespaceSelector:
    any: true
  selector:
    matchLabels:
      whystop: enabled
  podMetricsEndpoints:
    - port: whystop-admin
      path: /metrics
      interval: 15s
      relabelings:
        - action: replace
          targetLabel: job
          replacement: whystop
