{{- if include "whystop.injects" . }}
# Without this, a misspelt provider would give a pod whose calls nobody sees.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "whystop.fullname" . }}
  labels: {{- include "whystop.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints: {{- include "whystop.labelledPods" . | nindent 4 }}
  variables:
    - name: named
      expression: {{ include "whystop.namedProviders" . | quote }}
  validations:
    - expression: variables.named.all(name, name in {{ include "whystop.providers" . | fromYaml | keys | sortAlpha | toJson }})
      message: >-
        The annotation whystop/providers takes {{ include "whystop.knownProviders" . }}.
        For any other provider, set the base URL in your container.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "whystop.fullname" . }}
  labels: {{- include "whystop.labels" . | nindent 4 }}
spec:
  policyName: {{ include "whystop.fullname" . }}
  validationActions: [Deny]
{{- end }}
