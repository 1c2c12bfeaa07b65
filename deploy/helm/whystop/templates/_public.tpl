{{/* For charts that depend on this one, in clusters that lack MutatingAdmissionPolicy. */}}

{{/* An item of initContainers: include "whystop.sidecar" .Subcharts.whystop */}}
{{- define "whystop.sidecar" -}}
{{- $container := include "whystop.sidecarContainer" . | fromYaml -}}
{{- /* We cannot see whether the pod runs as user 0, which the sidecar must not inherit. OpenShift chooses the user. */ -}}
{{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") -}}
{{- $_ := set $container.securityContext "runAsUser" 65532 -}}
{{- end -}}
{{- list $container | toYaml -}}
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
