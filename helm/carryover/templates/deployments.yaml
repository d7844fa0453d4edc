{{- range $service := include "carryover.services" . | fromJsonArray }}
{{- $this := list $ $service }}
{{- $own := get $.Values $service }}
{{- $uses := include "carryover.uses" $this | fromJson }}
{{- $image := $.Values.image }}
{{- /* Nothing but Prometheus connects to a worker, so it has nobody to wait for. */}}
{{- $preStop := ternary 0 (int $.Values.preStopSeconds) (eq $service "extractor") }}
{{- $files := dict }}
{{- range $server, $secret := $.Values.secrets.files }}
  {{- if and $secret (get $uses $server) }}{{ $_ := set $files $server $secret }}{{ end }}
{{- end }}
{{- $env := include "carryover.secretEnv" $this | fromJsonArray }}
{{- with $.Values.logLevel }}{{ $env = append $env (dict "name" "RUST_LOG" "value" .) }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "carryover.metadata" $this | nindent 2 }}
spec:
  {{- if not (include "carryover.autoscales" $this) }}
  replicas: {{ int $own.replicas }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  selector:
    matchLabels:
      {{- include "carryover.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "carryover.selector" $this | fromYaml) ($own.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- $checksum := dict "checksum/startup-config" (include "carryover.startupConfig" $this | sha256sum) }}
        {{- merge $checksum ($own.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "carryover.serviceAccount" $ | quote }}
      automountServiceAccountToken: false
      # The variables of a Service named carryover would be read as configuration.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $preStop (int $.Values.drainSeconds) 10 }}
      securityContext:
        {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      {{- with $image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with pick $own "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- if not (hasKey $own "topologySpreadConstraints") }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "carryover.selector" $this | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ $service }}
          {{- if $image.digest }}
          image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
          {{- else }}
          image: {{ printf "%s:%s" $image.repository ($image.tag | default $.Chart.AppVersion) | quote }}
          {{- end }}
          imagePullPolicy: {{ $image.pullPolicy }}
          args: [{{ $service }}, --config, /etc/carryover/carryover.toml]
          {{- with concat $env ($own.extraEnv | default list) }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            {{- if eq $service "gateway" }}
            - { name: http, containerPort: {{ int $own.port }} }
            {{- end }}
            - { name: admin, containerPort: {{ int $own.adminPort }} }
          startupProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 2
            failureThreshold: 60
          # A restart cuts every open stream, so it takes a minute of silence.
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 3
          {{- if $preStop }}
          lifecycle:
            preStop:
              sleep: { seconds: {{ $preStop }} }
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            {{- toYaml $.Values.securityContext | nindent 12 }}
          volumeMounts:
            # The whole folder, since a subPath is never updated and the file is reloaded.
            - { name: config, mountPath: /etc/carryover, readOnly: true }
            {{- range $server, $_ := $files }}
            - { name: {{ $server }}, mountPath: /run/carryover/{{ $server }}, readOnly: true }
            {{- end }}
            {{- with $own.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ include "carryover.name" $ }}-{{ $service }} }
        {{- range $server, $secret := $files }}
        - name: {{ $server }}
          secret: { secretName: {{ quote $secret }}, defaultMode: 288 } # 0440
        {{- end }}
        {{- with $own.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
