{{/* For charts that depend on this one, in clusters that lack MutatingAdmissionPolicy. */}}

{{/* An item of initContainers: include "whystop.sidecar" .Subcharts.whystop */}}
{{- define "whystop.sidecar" -}}
{{- include "whystop.sidecarContainer" . | fromYaml | list | toYaml -}}
{{- end -}}

{{/* Items of env: include "whystop.baseUrls" (list "openai" "anthropic") */}}
{{- define "whystop.baseUrls" -}}
{{- $providers := include "whystop.providers" . | fromYaml -}}
{{- $env := list -}}
{{- range . -}}
{{- if not (hasKey $providers .) -}}
{{- fail (printf "whystop has no base URL for %q. It knows %s." . (include "whystop.knownProviders" .)) -}}
{{- end -}}
{{- $env = append $env (get $providers .) -}}
{{- end -}}
{{- toYaml $env -}}
{{- end -}}
