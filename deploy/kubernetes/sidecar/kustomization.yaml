# Adds whystop to each workload that has the label `whystop: enabled`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # A patch cannot compare numbers, but a label selector can. So the workload's own grace period waits in a label.
  - target: {kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job, labelSelector: whystop=enabled}
    patch: |-
      - {op: copy, from: /spec/template/spec/terminationGracePeriodSeconds, path: /metadata/labels/own-grace}
  - target: {kind: CronJob, labelSelector: whystop=enabled}
    patch: |-
      - op: copy
        from: /spec/jobTemplate/spec/template/spec/terminationGracePeriodSeconds
        path: /metadata/labels/own-grace

  # The sidecar is added.
  - target: {kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job|CronJob, labelSelector: whystop=enabled}
    path: sidecar.yaml
  - target: {kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job, labelSelector: whystop=enabled}
    patch: |-
      - {op: remove, path: /spec/jobTemplate}
  - target: {kind: CronJob, labelSelector: whystop=enabled}
    patch: |-
      - {op: remove, path: /spec/template}

  # A grace period that was longer than the one in sidecar.yaml is put back. A workload that had none has null.
  - target: {kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job, labelSelector: "own-grace!=null,own-grace>660"}
    patch: |-
      - {op: copy, from: /metadata/labels/own-grace, path: /spec/template/spec/terminationGracePeriodSeconds}
  - target: {kind: CronJob, labelSelector: "own-grace!=null,own-grace>660"}
    patch: |-
      - op: copy
        from: /metadata/labels/own-grace
        path: /spec/jobTemplate/spec/template/spec/terminationGracePeriodSeconds
  - target: {labelSelector: own-grace}
    patch: |-
      - {op: remove, path: /metadata/labels/own-grace}

  # The sidecar would inherit a pod's user 0, and runAsNonRoot would then keep the whole pod from starting.
  # Other pods are given no user, because OpenShift refuses one that it did not choose.
  - target: {kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job, labelSelector: whystop=enabled}
    patch: |-
      - {op: copy, from: /spec/template/spec/securityContext/runAsUser, path: /metadata/labels/own-user}
  - target: {kind: CronJob, labelSelector: whystop=enabled}
    patch: |-
      - {op: copy, from: /spec/jobTemplate/spec/template/spec/securityContext/runAsUser, path: /metadata/labels/own-user}
  - target: {kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job, labelSelector: own-user=0}
    patch: |-
      - {op: add, path: /spec/template/spec/initContainers/0/securityContext/runAsUser, value: 65532}
  - target: {kind: CronJob, labelSelector: own-user=0}
    patch: |-
      - {op: add, path: /spec/jobTemplate/spec/template/spec/initContainers/0/securityContext/runAsUser, value: 65532}
  - target: {labelSelector: own-user}
    patch: |-
      - {op: remove, path: /metadata/labels/own-user}
