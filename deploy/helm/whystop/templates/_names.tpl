{{- define "whystop.fullname" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-whystop") (contains "whystop" .Release.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "whystop.selector" -}}
app.kubernetes.io/name: whystop
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "whystop.labels" -}}
{{ include "whystop.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The metadata of most objects. */}}
{{- define "whystop.metadata" -}}
name: {{ include "whystop.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "whystop.labels" . | nindent 2 }}
{{- end -}}
