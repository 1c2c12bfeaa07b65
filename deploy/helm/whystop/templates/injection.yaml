{{- if include "whystop.injects" . }}
{{- $name := include "whystop.fullname" . }}
{{- $version := include "whystop.policyVersion" . }}
{{- $sidecar := include "whystop.sidecarContainer" . | fromYaml }}
{{- $providers := include "whystop.providers" . | fromYaml }}
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "whystop.labels" . | nindent 4 }}
spec:
  # A pod that started without its sidecar would send its calls to a closed port.
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints: {{- include "whystop.labelledPods" . | nindent 4 }}
  matchConditions:
    - name: has-no-whystop-yet
      expression: >-
        !object.spec.containers.exists(c, c.name == "whystop")
        && !object.spec.?initContainers.orValue([]).exists(c, c.name == "whystop")
  variables:
    - name: named
      expression: {{ include "whystop.namedProviders" . | quote }}
    - name: service
      expression: >-
        object.metadata.labels[?"app.kubernetes.io/name"]
        .or(object.metadata.labels[?"app"])
        .orValue(object.spec.containers[0].name)
    - name: ownEnv
      expression: >-
        object.metadata.?annotations.orValue({}).transformList(key, value, key.startsWith("env.whystop/"),
          {"name": key.split("/")[1], "value": string(value)})
    - name: defaultEnv
      expression: {{ include "whystop.cel" $sidecar.env | quote }}
    - name: env
      expression: >-
        variables.defaultEnv
          .filter(e, !variables.ownEnv.exists(own, own.name == e.name))
          .map(e, e.name == "POD_SERVICE" ? dyn({"name": "POD_SERVICE", "value": string(variables.service)}) : e)
        + variables.ownEnv.map(own, dyn(own))
  # These are JSON patches, because an apply configuration may not set `args` or put a container first.
  mutations:
    # A base URL that a container sets itself stays: it may lead to a gateway, whose key the provider must not get.
    {{- range $list := list "initContainers" "containers" }}
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.spec.?{{ $list }}.orValue([]).transformList(i, c, !has(c.env) && variables.named != [],
            JSONPatch{op: "add", path: "/spec/{{ $list }}/" + string(i) + "/env", value: []})
          {{- range $provider, $url := $providers }}
          + object.spec.?{{ $list }}.orValue([]).transformList(i, c,
            "{{ $provider }}" in variables.named && !c.?env.orValue([]).exists(e, e.name == "{{ $url.name }}"),
            JSONPatch{op: "add", path: "/spec/{{ $list }}/" + string(i) + "/env/0", value: {{ toJson $url }}})
          {{- end }}
    {{- end }}
    # The sidecar goes first, so that init containers can use it too. It exits last, and needs time of its own for that.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.spec.initContainers) ? [] : [JSONPatch{op: "add", path: "/spec/initContainers", value: []}])
          + [
            JSONPatch{op: "add", path: "/spec/initContainers/0", value: {{ include "whystop.cel" (omit $sidecar "env") }}},
            JSONPatch{op: "add", path: "/spec/initContainers/0/env", value: variables.env},
            JSONPatch{op: "add", path: "/spec/terminationGracePeriodSeconds",
              value: object.spec.terminationGracePeriodSeconds + {{ include "whystop.exitSeconds" $sidecar }}}
          ]
    # The sidecar would inherit a pod's user 0, and runAsNonRoot would then keep the whole pod from starting.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.spec.?securityContext.?runAsUser.orValue(-1) != 0 ? []
          : [JSONPatch{op: "add", path: "/spec/initContainers/0/securityContext/runAsUser", value: 65532}]
    {{- with .Values.image.pullSecrets }}
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.spec.imagePullSecrets) ? [] : [JSONPatch{op: "add", path: "/spec/imagePullSecrets", value: []}])
          + {{ toJson . }}
            .filter(name, !object.spec.?imagePullSecrets.orValue([]).exists(own, own.name == name))
            .map(name, JSONPatch{op: "add", path: "/spec/imagePullSecrets/-", value: {"name": name}})
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "whystop.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
{{- end }}
