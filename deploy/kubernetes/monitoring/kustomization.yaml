# Scraping, rules and dashboards. Needs the Prometheus Operator. Apply it once in a cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - pod-monitor.yaml
  - ../../../dashboards
