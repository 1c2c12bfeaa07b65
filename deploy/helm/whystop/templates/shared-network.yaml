{{- if .Values.shared.enabled }}
apiVersion: v1
kind: Service
metadata: {{- include "whystop.metadata" . | nindent 2 }}
spec:
  selector: {{- include "whystop.selector" . | nindent 4 }}
  ports:
    - {name: proxy, port: 8484, targetPort: proxy}
{{- if .Values.shared.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "whystop.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "whystop.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- $policy := .Values.shared.networkPolicy }}
    {{- $ports := dict }}
    {{- range (include "whystop.sharedContainer" . | fromYaml).ports }}{{ $_ := set $ports .name .containerPort }}{{ end }}
    {{- /* By number, because some network plugins ignore a port's name. */}}
    - ports: [{port: {{ get $ports "proxy" }}}]
      from: {{- toYaml $policy.callers | nindent 8 }}
    - ports: [{port: {{ get $ports "whystop-admin" }}}]
      from: {{- toYaml $policy.scrapers | nindent 8 }}
{{- end }}
{{- end }}
