{{- if .Values.monitoring.enabled }}
{{- $metadata := include "whystop.metadata" . | fromYaml }}
{{- $_ := mergeOverwrite $metadata.labels .Values.monitoring.labels }}
{{- range list "pod-monitor.yaml" "prometheusrule.yaml" }}
---
{{ set (include "whystop.file" (list $ .) | fromYaml) "metadata" $metadata | toYaml }}
{{- end }}
{{- range $path, $_ := .Files.Glob "files/grafana/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "whystop.fullname" $ }}-{{ base $path | trimSuffix ".json" }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "whystop.labels" $ | nindent 4 }}
    grafana_dashboard: "1"
data: {{- dict (print "whystop-" (base $path)) ($.Files.Get $path) | toYaml | nindent 2 }}
{{- end }}
{{- end }}
