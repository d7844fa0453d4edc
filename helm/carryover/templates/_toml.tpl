{{/*
Values as TOML. Helm reads every number as a float, and its own toToml would write 2500 as 2500.0.
*/}}

{{/* A JSON string is a TOML string but for DEL, and Helm deletes "<no value>" from its output. */}}
{{- define "carryover.toml.string" -}}
{{- toRawJson . | replace "\x7f" "\\u007f" | replace "<no value>" "\\u003cno value>" -}}
{{- end -}}

{{- define "carryover.toml.key" -}}
{{- if regexMatch "^[A-Za-z0-9_-]+$" . }}{{ . }}{{ else }}{{ include "carryover.toml.string" . }}{{ end -}}
{{- end -}}

{{- define "carryover.toml.value" -}}
{{- if kindIs "string" . -}}
  {{- include "carryover.toml.string" . -}}
{{- else if kindIs "slice" . -}}
  {{- $items := list -}}
  {{- range . }}{{ $items = append $items (include "carryover.toml.value" .) }}{{ end -}}
  [{{ join ", " $items }}]
{{- else -}}
  {{- toJson . -}}
{{- end -}}
{{- end -}}

{{/* Takes (list PREFIX TABLE). A null is left out. */}}
{{- define "carryover.toml.table" -}}
{{- $prefix := first . -}}
{{- $below := "" -}}
{{- range $name, $value := last . -}}
  {{- $key := include "carryover.toml.key" $name -}}
  {{- $path := print $prefix $key -}}
  {{- if kindIs "map" $value -}}
    {{- $below = print $below "\n[" $path "]\n" (include "carryover.toml.table" (list (print $path ".") $value)) -}}
  {{- else if and (kindIs "slice" $value) $value (kindIs "map" (first $value)) -}}
    {{- range $value -}}
      {{- $below = print $below "\n[[" $path "]]\n" (include "carryover.toml.table" (list (print $path ".") .)) -}}
    {{- end -}}
  {{- else if not (kindIs "invalid" $value) -}}
    {{- print $key " = " (include "carryover.toml.value" $value) "\n" -}}
  {{- end -}}
{{- end -}}
{{- $below -}}
{{- end -}}
