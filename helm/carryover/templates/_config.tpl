{{/* What each service is given. Each takes (list ROOT SERVICE), and answers in JSON. */}}

{{/* What it connects to, by the names in networkPolicy.to. */}}
{{- define "carryover.uses" -}}
{{- $config := (first .).Values.config -}}
{{- $extracts := $config.extractor.enabled -}}
{{- $uses := get (dict
  "gateway" (dict "providers" true "redis" true "nats" $extracts "ledger" (first .).Values.ledger.deploy)
  "extractor" (dict "providers" $extracts "redis" $extracts "nats" $extracts "ledger" $extracts)
  "ledger" (dict "nats" true "postgres" true)
) (last .) -}}
{{- merge $uses (dict "dns" true "telemetry" (not (empty ($config.telemetry).otlp_endpoint))) | toJson -}}
{{- end -}}

{{/* Its configuration file. It names no server whose files the pod does not have. */}}
{{- define "carryover.config" -}}
{{- $root := first . -}}
{{- $values := $root.Values -}}
{{- $uses := include "carryover.uses" . | fromJson -}}
{{- $config := deepCopy $values.config -}}
{{- $host := ternary (printf "[%s]" $values.listenAddress) $values.listenAddress (contains ":" $values.listenAddress) -}}
{{- $ours := dict
  "drain" (printf "%ds" (int $values.drainSeconds))
  "admin" (dict "listen" (printf "%s:%d" $host (int (get $values (last .)).adminPort)))
-}}
{{- if eq (last .) "gateway" -}}
  {{- $_ := set $ours "gateway" (dict "listen" (printf "%s:%d" $host (int $values.gateway.port))) -}}
{{- else -}}
  {{- $_ := unset $config "gateway" -}}
{{- end -}}
{{- if ne (last .) "extractor" }}{{ $_ := unset $config.extractor "concurrency" }}{{ end -}}
{{- if $uses.ledger -}}
  {{- $_ := set $ours "ledger" (dict "url" (printf "http://%s-ledger:%d" (include "carryover.name" $root) (int $values.ledger.adminPort))) -}}
{{- end -}}
{{- range list "nats" "redis" -}}
  {{- if not (get $uses .) }}{{ $_ := unset $config . }}{{ end -}}
{{- end -}}
{{- mustMergeOverwrite $config $ours | toJson -}}
{{- end -}}

{{/* The part of that file which it reads only when it starts. It reloads the rest. */}}
{{- define "carryover.startupConfig" -}}
{{- $config := include "carryover.config" . | fromJson -}}
{{- $fixed := pick $config "drain" "gateway" "nats" "redis" "telemetry" -}}
{{- $_ := set $fixed "admin.listen" $config.admin.listen -}}
{{- $_ := set $fixed "continuity.retention" ($config.continuity).retention -}}
{{- $_ := set $fixed "extractor" (pick $config.extractor "concurrency" "lease") -}}
{{- toJson $fixed -}}
{{- end -}}

{{/* The providers that it may call, each with its `url` and any `api_key_env`. */}}
{{- define "carryover.providers" -}}
{{- $config := (first .).Values.config -}}
{{- $providers := list -}}
{{- if eq (last .) "gateway" -}}
  {{- range $owner := prepend ($config.tenants | default list) $config -}}
    {{- range $owner.upstreams -}}
      {{- $providers = append $providers (ternary (dict "url" .) . (kindIs "string" .)) -}}
    {{- end -}}
  {{- end -}}
{{- else if eq (last .) "extractor" -}}
  {{- range $config.extractor.routes -}}
    {{- $providers = append $providers (dict "url" .base_url "api_key_env" .api_key_env) -}}
  {{- end -}}
{{- end -}}
{{- toJson $providers -}}
{{- end -}}

{{/* Its secrets, as a container's `env`. */}}
{{- define "carryover.secretEnv" -}}
{{- $secrets := (first .).Values.secrets -}}
{{- $uses := include "carryover.uses" . | fromJson -}}
{{- $references := dict -}}
{{- if eq (last .) "gateway" -}}
  {{- $_ := set $references "CARRYOVER_SECRET" $secrets.signing -}}
  {{- $_ := set $references "CARRYOVER_PREVIOUS_SECRETS" (merge (dict "optional" true) $secrets.previous) -}}
{{- end -}}
{{- if $uses.redis }}{{ $_ := set $references "CARRYOVER_REDIS__URL" $secrets.redisUrl }}{{ end -}}
{{- if $uses.nats }}{{ $_ := set $references "CARRYOVER_NATS__URL" $secrets.natsUrl }}{{ end -}}
{{- if $uses.postgres }}{{ $_ := set $references "CARRYOVER_LEDGER__DATABASE_URL" $secrets.databaseUrl }}{{ end -}}
{{- if and $uses.ledger (eq (last .) "extractor") }}{{ $_ := set $references "CARRYOVER_LEDGER__API_KEY" $secrets.workerKey }}{{ end -}}
{{- if $uses.telemetry -}}
  {{- range $header, $reference := $secrets.telemetryHeaders -}}
    {{- $_ := set $references (print "CARRYOVER_TELEMETRY__HEADERS__" (upper $header)) $reference -}}
  {{- end -}}
{{- end -}}
{{- if $uses.providers -}}
  {{- range include "carryover.providers" . | fromJsonArray -}}
    {{- with .api_key_env -}}
      {{- $_ := set $references . (get $secrets.apiKeys . | default (dict "key" .)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $env := list -}}
{{- range $variable, $reference := $references -}}
  {{- $env = append $env (dict "name" $variable "valueFrom" (dict "secretKeyRef" (merge (dict) $reference (dict "name" $secrets.name)))) -}}
{{- end -}}
{{- toJson $env -}}
{{- end -}}

{{/* Not empty if an autoscaler owns its replicas. An idle worker reports no queue to scale on. */}}
{{- define "carryover.autoscales" -}}
{{- $values := (first .).Values -}}
{{- if and (get $values (last .)).autoscaling.enabled (or (ne (last .) "extractor") $values.config.extractor.enabled) }}true{{ end -}}
{{- end -}}
