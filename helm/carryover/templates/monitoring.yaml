{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "carryover.metadata" (list . "") | nindent 2 }}
    {{- with $monitoring.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "carryover.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    - port: admin
      path: /metrics
      interval: {{ $monitoring.serviceMonitor.interval }}
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: component
{{- end }}

{{- if $monitoring.rules.enabled }}
{{- $applies := dict "carryover" true "carryover-extraction" .Values.config.extractor.enabled "carryover-ledger" .Values.ledger.deploy }}
{{- $unknown := $monitoring.rules.disabled }}
{{- $groups := list }}
{{- range $group := (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
  {{- $rules := list }}
  {{- range $group.rules }}
    {{- $unknown = without $unknown .alert }}
    {{- if not (has .alert $monitoring.rules.disabled) }}
      {{- $_ := set . "expr" (replace "job=\"carryover\"" (include "carryover.series" $) .expr) }}
      {{- $_ := set .labels "namespace" $.Release.Namespace }}
      {{- $_ := set .labels "release" $.Release.Name }}
      {{- $rules = append $rules . }}
    {{- end }}
  {{- end }}
  {{- if and $rules (get $applies $group.name) }}
    {{- $groups = append $groups (dict "name" $group.name "rules" $rules) }}
  {{- end }}
{{- end }}
{{- with $unknown }}
  {{- fail (printf "monitoring.rules.disabled: there is no alert %s; files/alerts.yaml has their names" (first .)) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "carryover.metadata" (list . "") | nindent 2 }}
    {{- with $monitoring.rules.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}

{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "carryover.metadata" (list . "dashboard") | nindent 2 }}
    {{- with $monitoring.dashboard.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with $monitoring.dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  carryover.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
