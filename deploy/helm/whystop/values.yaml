image:
  repository: whystop
  tag: local
  # Names of Secrets. For a sidecar, they must exist in the application's namespace.
  pullSecrets: []

# Variables for every whystop container, such as WHYSTOP_LABEL_HEADER: team=x-team.
env: {}

sidecar:
  # Merged over the requests and limits in files/sidecar.yaml.
  resources: {}

# Adds the sidecar to every new pod in the cluster that has the label `whystop: enabled`.
injection:
  # Unless you set it, this is true, but false where another chart depends on this one.
  enabled: null

# One whystop for many applications.
shared:
  enabled: false
  replicas: 3
  resources: {}
  # The text of a TOML configuration file.
  config: ""
  # Such as [{secretRef: {name: otlp-credentials}}].
  envFrom: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  networkPolicy:
    enabled: true
    # Who may use the proxy. The default is every pod in the release's namespace.
    callers:
      - podSelector: {}
    # Who may read the metrics and the live page. The default is every pod in the cluster.
    scrapers:
      - namespaceSelector: {}

# A PodMonitor, the rules and the dashboards. Needs the Prometheus Operator. Enable it once in a cluster.
monitoring:
  enabled: false
  # The labels by which your Prometheus selects PodMonitors and rules, such as release: kube-prometheus-stack.
  labels: {}
