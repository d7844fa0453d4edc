{{- include "carryover.check" . }}
{{- range $service := include "carryover.services" . | fromJsonArray }}
{{- $config := include "carryover.config" (list $ $service) | fromJson }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "carryover.metadata" (list $ $service) | nindent 2 }}
data:
  carryover.toml: {{ include "carryover.toml.table" (list "" $config) | toYaml | indent 2 | trim }}
{{- end }}
