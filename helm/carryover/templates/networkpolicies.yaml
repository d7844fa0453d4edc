{{/*
Takes (list "from"|"to" PEERS PORTS PROTOCOLS). To Kubernetes a rule with no peers allows everyone,
so an empty list makes no rule.
*/}}
{{- define "carryover.networkRule" -}}
{{- $peers := index . 1 -}}
{{- if $peers -}}
  {{- $ports := list -}}
  {{- range $port := index . 2 -}}
    {{- range index $ 3 }}{{ $ports = append $ports (dict "protocol" . "port" (int $port)) }}{{ end -}}
  {{- end -}}
  {{- $rule := dict "ports" (uniq $ports) -}}
  {{- if kindIs "slice" $peers }}{{ $_ := set $rule (first .) $peers }}{{ end -}}
  {{- list $rule | toYaml | nindent 4 -}}
{{- end -}}
{{- end -}}

{{- define "carryover.portOf" -}}
{{- $url := urlParse . -}}
{{- regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default (ternary 443 80 (eq $url.scheme "https")) -}}
{{- end -}}

{{- if .Values.networkPolicy.enabled }}
{{- $from := .Values.networkPolicy.from }}
{{- $tcp := list "TCP" }}
{{- $workers := dict "podSelector" (dict "matchLabels" (include "carryover.selector" (list . "extractor") | fromYaml)) }}
{{- $gateways := dict "podSelector" (dict "matchLabels" (include "carryover.selector" (list . "gateway") | fromYaml)) }}
{{- $ledgers := dict "podSelector" (dict "matchLabels" (include "carryover.selector" (list . "ledger") | fromYaml)) }}
{{- range $service := include "carryover.services" . | fromJsonArray }}
{{- $this := list $ $service }}
{{- $own := get $.Values $service }}
{{- $uses := include "carryover.uses" $this | fromJson }}
{{- /* A gateway always has the built-in upstreams, which are on 443. */}}
{{- $providerPorts := ternary (list 443) list (eq $service "gateway") }}
{{- range include "carryover.providers" $this | fromJsonArray }}
  {{- $providerPorts = append $providerPorts (include "carryover.portOf" .url) }}
{{- end }}
{{- $portsOfUrls := dict "providers" $providerPorts }}
{{- if $uses.telemetry }}
  {{- $_ := set $portsOfUrls "telemetry" (list (include "carryover.portOf" $.Values.config.telemetry.otlp_endpoint)) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "carryover.metadata" $this | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "carryover.selector" $this | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- include "carryover.networkRule" (list "from" $from.monitoring (list $own.adminPort) $tcp) }}
    {{- if eq $service "gateway" }}
    {{- include "carryover.networkRule" (list "from" $from.agents (list $own.port) $tcp) }}
    {{- include "carryover.networkRule" (list "from" ($from.console | default list) (list $own.adminPort) $tcp) }}
    {{- else if eq $service "ledger" }}
    {{- include "carryover.networkRule" (list "from" (concat (list $workers $gateways) $from.finance) (list $own.adminPort) $tcp) }}
    {{- end }}
  egress:
    {{- range $name, $to := $.Values.networkPolicy.to }}
    {{- if get $uses $name }}
    {{- $protocols := ternary (list "UDP" "TCP") $tcp (eq $name "dns") }}
    {{- include "carryover.networkRule" (list "to" $to.peers ($to.ports | default (get $portsOfUrls $name)) $protocols) }}
    {{- end }}
    {{- end }}
    {{- if $uses.ledger }}
    {{- include "carryover.networkRule" (list "to" (list $ledgers) (list $.Values.ledger.adminPort) $tcp) }}
    {{- end }}
{{- end }}
{{- end }}
