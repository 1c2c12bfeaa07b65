{{/* The container comes from the kustomize manifests, to which files/ links. */}}

{{/* (list ROOT NAME): the text of a manifest in files/. */}}
{{- define "whystop.file" -}}
{{- $text := (first .).Files.Get (print "files/" (last .)) -}}
{{- if not (contains "apiVersion:" $text) -}}
{{- fail (print "files/" (last .) " must be a symbolic link to a manifest. Clone with: git clone -c core.symlinks=true") -}}
{{- end -}}
{{- $text -}}
{{- end -}}

{{/* (list ENV NEWER): the first list of variables, with those of the second added or put in their place. */}}
{{- define "whystop.mergeEnv" -}}
{{- $newer := dict -}}
{{- range last . }}{{ $_ := set $newer .name . }}{{ end -}}
{{- $merged := list -}}
{{- range first . }}{{ if not (hasKey $newer .name) }}{{ $merged = append $merged . }}{{ end }}{{ end -}}
{{- concat $merged (last .) | toYaml -}}
{{- end -}}

{{/* (list ROOT CONTAINER RESOURCES): that container, with the chart's values. */}}
{{- define "whystop.withValues" -}}
{{- $values := (first .).Values -}}
{{- $container := index . 1 -}}
{{- $own := list -}}
{{- range $name, $value := $values.env -}}
{{- $own = append $own (dict "name" $name "value" (include "whystop.text" $value)) -}}
{{- end -}}
{{- $env := include "whystop.mergeEnv" (list $container.env $own) | fromYamlArray -}}
{{- $image := print $values.image.repository ":" (include "whystop.text" $values.image.tag) -}}
{{- mergeOverwrite $container (dict "image" $image "env" $env "resources" (last .)) | toYaml -}}
{{- end -}}

{{/* A value as text. Helm would print 20270104 as 2.0270104e+07. */}}
{{- define "whystop.text" -}}
{{- kindIs "string" . | ternary . (toJson .) -}}
{{- end -}}

{{- define "whystop.basePod" -}}
{{- (include "whystop.file" (list . "sidecar.yaml") | fromYaml).spec.template.spec | toYaml -}}
{{- end -}}

{{- define "whystop.sidecarContainer" -}}
{{- $container := first (include "whystop.basePod" . | fromYaml).initContainers -}}
{{- include "whystop.withValues" (list . $container .Values.sidecar.resources) -}}
{{- end -}}

{{- define "whystop.sharedContainer" -}}
{{- $base := omit (first (include "whystop.basePod" . | fromYaml).initContainers) "restartPolicy" -}}
{{- $changes := first (include "whystop.file" (list . "shared-container.yaml") | fromYaml).spec.template.spec.containers -}}
{{- $env := include "whystop.mergeEnv" (list $base.env $changes.env) | fromYamlArray -}}
{{- $lists := dict "env" $env "ports" (concat $changes.ports $base.ports) -}}
{{- include "whystop.withValues" (list . (mergeOverwrite $base $changes $lists) .Values.shared.resources) -}}
{{- end -}}

{{/* (list CONTAINER NAME): the whole seconds that a variable gives. */}}
{{- define "whystop.seconds" -}}
{{- range (first .).env }}{{ if eq .name (last $) }}{{ .value | float64 | ceil | int }}{{ end }}{{ end -}}
{{- end -}}

{{/* The seconds that a container needs after its last call: the final scrape, and the flush with some to spare. */}}
{{- define "whystop.exitSeconds" -}}
{{- add (include "whystop.seconds" (list . "WHYSTOP_FINAL_SCRAPE")) 10 -}}
{{- end -}}

{{/*
The variable of each provider's SDK, and its base URL. Ollama is left out, because a server in the pod would take
OLLAMA_HOST as the address to listen on.
*/}}
{{- define "whystop.providers" -}}
openai: {name: OPENAI_BASE_URL, value: "http://127.0.0.1:8484/openai/v1"}
anthropic: {name: ANTHROPIC_BASE_URL, value: "http://127.0.0.1:8484/anthropic"}
gemini: {name: GOOGLE_GEMINI_BASE_URL, value: "http://127.0.0.1:8484/gemini"}
groq: {name: GROQ_BASE_URL, value: "http://127.0.0.1:8484/groq"}
cohere: {name: CO_API_URL, value: "http://127.0.0.1:8484/cohere"}
{{- end -}}

{{- define "whystop.knownProviders" -}}
{{- include "whystop.providers" . | fromYaml | keys | sortAlpha | join ", " -}}
{{- end -}}
