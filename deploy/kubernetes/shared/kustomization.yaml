# One whystop for many applications, at http://whystop:8484.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
components:
  - ../sidecar
patches:
  # The sidecar's container becomes the pod's only one.
  - target: {kind: Deployment}
    patch: |-
      - {op: move, from: /spec/template/spec/initContainers, path: /spec/template/spec/containers}
      - {op: remove, path: /spec/template/spec/containers/0/restartPolicy}
  - path: container.yaml
