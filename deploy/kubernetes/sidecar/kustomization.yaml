# Adds whystop to each workload that has the label `whystop: enabled`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: sidecar.yaml
    target:
      kind: Deployment|StatefulSet|DaemonSet|Job
      labelSelector: whystop=enabled
