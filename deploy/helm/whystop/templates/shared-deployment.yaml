{{- if .Values.shared.enabled }}
{{- $shared := .Values.shared }}
{{- $container := include "whystop.sharedContainer" . | fromYaml }}
{{- $drain := include "whystop.seconds" (list $container "WHYSTOP_SHUTDOWN_GRACE") }}
{{- $annotations := $shared.podAnnotations | default dict }}
{{- if $shared.config }}
{{- $_ := set $container "args" (concat $container.args (list "--config" "/etc/whystop/whystop.toml")) }}
{{- $_ := set $container "volumeMounts" (list (dict "name" "config" "mountPath" "/etc/whystop" "readOnly" true)) }}
{{- /* The file is read once, so a change to it must replace the pods. */}}
{{- $annotations = merge (dict "checksum/config" (sha256sum $shared.config)) $annotations }}
{{- end }}
{{- with $shared.envFrom }}{{ $_ := set $container "envFrom" . }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "whystop.metadata" . | nindent 2 }}
spec:
  replicas: {{ $shared.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "whystop.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "whystop.labels" . | nindent 8 }}
        whystop: enabled # for the PodMonitor
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # the Service's WHYSTOP_* variables would mix with the settings
      terminationGracePeriodSeconds: {{ add $container.lifecycle.preStop.sleep.seconds $drain (include "whystop.exitSeconds" $container) }}
      containers: {{- list $container | toYaml | nindent 8 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "whystop.selector" . | nindent 14 }}
      {{- if $shared.config }}
      volumes:
        - name: config
          configMap: {name: {{ include "whystop.fullname" . }}}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with $shared.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $shared.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "whystop.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "whystop.selector" . | nindent 6 }}
{{- if $shared.config }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "whystop.metadata" . | nindent 2 }}
data: {{- dict "whystop.toml" $shared.config | toYaml | nindent 2 }}
{{- end }}
{{- end }}
