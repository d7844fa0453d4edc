{{- range $service := include "carryover.services" . | fromJsonArray }}
{{- $budget := (get $.Values $service).disruptionBudget }}
{{- if $budget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "carryover.metadata" (list $ $service) | nindent 2 }}
spec:
  maxUnavailable: {{ toJson $budget.maxUnavailable }}
  # A pod that never became ready must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "carryover.selector" (list $ $service) | nindent 6 }}
{{- end }}
{{- end }}
