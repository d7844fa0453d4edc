{{- range $service := include "carryover.services" . | fromJsonArray }}
{{- if include "carryover.autoscales" (list $ $service) }}
{{- $scaling := (get $.Values $service).autoscaling }}
{{- $target := printf "%s-%s" (include "carryover.name" $) $service }}
---
{{- if eq ($scaling.kind | default "hpa") "keda" }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "carryover.metadata" (list $ $service) | nindent 2 }}
spec:
  scaleTargetRef: { name: {{ $target }} }
  minReplicaCount: {{ int $scaling.minReplicas }}
  maxReplicaCount: {{ int $scaling.maxReplicas }}
  {{- with $scaling.behavior }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        {{- toYaml . | nindent 8 }}
  {{- end }}
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ quote $scaling.keda.prometheusUrl }}
        # Every worker reports the whole queue.
        query: {{ printf "max(carryover_queue_messages{%s,topic=\"jobs\"})" (include "carryover.series" $) | quote }}
        threshold: {{ int $scaling.jobsPerWorker | quote }}
        # The series is absent while NATS is unreachable, which is not an empty queue.
        ignoreNullValues: "false"
      {{- with $scaling.keda.authenticationRef }}
      authenticationRef:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- else }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "carryover.metadata" (list $ $service) | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ $target }} }
  minReplicas: {{ int $scaling.minReplicas }}
  maxReplicas: {{ int $scaling.maxReplicas }}
  {{- with $scaling.behavior }}
  behavior:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  metrics:
    {{- if eq $service "extractor" }}
    - type: External
      external:
        metric:
          name: {{ quote $scaling.hpa.metric }}
          selector:
            matchLabels:
              {{- merge (dict "topic" "jobs") $scaling.hpa.matchLabels | toYaml | nindent 14 }}
        target: { type: AverageValue, averageValue: {{ int $scaling.jobsPerWorker | quote }} }
    {{- else }}
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ int $scaling.cpuPercent }} }
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
