# An application with the sidecar. It calls a mock provider, so it needs no key.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
components:
  - ../sidecar
