{{/* A value as a CEL literal. Kubernetes wants one type within a list or a map, and dyn() gives it. */}}
{{- define "whystop.cel" -}}
{{- $items := list -}}
{{- if kindIs "map" . -}}
{{- range $key, $value := . -}}
{{- $items = append $items (printf "%s: dyn(%s)" (toJson $key) (include "whystop.cel" $value)) -}}
{{- end -}}
{{- printf "{%s}" (join ", " $items) -}}
{{- else if kindIs "slice" . -}}
{{- range . }}{{ $items = append $items (printf "dyn(%s)" (include "whystop.cel" .)) }}{{ end -}}
{{- printf "[%s]" (join ", " $items) -}}
{{- else -}}
{{- toJson . -}}
{{- end -}}
{{- end -}}

{{/* An application's chart that only borrows the templates must not install a policy for the whole cluster. */}}
{{- define "whystop.injects" -}}
{{- $enabled := .Values.injection.enabled -}}
{{- if kindIs "bool" $enabled | ternary $enabled .Chart.IsRoot }}true{{ end -}}
{{- end -}}

{{- define "whystop.policyVersion" -}}
{{- $served := .Capabilities.APIVersions -}}
{{- if $served.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
v1
{{- else if $served.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
v1beta1
{{- else if $served.Has "v1/Pod" -}}
{{- fail "This cluster has no MutatingAdmissionPolicy, which is standard from Kubernetes 1.36. Set injection.enabled=false and use the template whystop.sidecar, as docs/deployment.md shows." -}}
{{- else -}}
{{- /* Without a cluster, Helm knows no kinds. */ -}}
v1
{{- end -}}
{{- end -}}

{{- define "whystop.labelledPods" -}}
objectSelector:
  matchLabels: {whystop: enabled}
resourceRules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
{{- end -}}

{{/* In CEL, the list of providers that the pod names. */}}
{{- define "whystop.namedProviders" -}}
object.metadata.?annotations[?"whystop/providers"].orValue("").lowerAscii().findAll("[^,\\s]+")
{{- end -}}
