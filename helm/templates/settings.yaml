{{- /* Helm's toToml would write every whole number as a float, and so sector 3 as 3.0. */}}
{{- define "lexstream.tomlValue" -}}
{{- $items := list -}}
{{- if kindIs "map" . -}}
{{- range $key, $value := . -}}
{{- $items = append $items (printf "%s = %s" (toRawJson $key) (include "lexstream.tomlValue" $value)) -}}
{{- end -}}
{{- printf "{%s}" (join ", " $items) -}}
{{- else if kindIs "slice" . -}}
{{- range . }}{{ $items = append $items (include "lexstream.tomlValue" .) }}{{ end -}}
{{- printf "[%s]" (join ", " $items) -}}
{{- else if kindIs "invalid" . -}}
{{- fail "A value under settings is empty. Give it one, or leave its key out." -}}
{{- else -}}
{{- toRawJson . -}}
{{- end -}}
{{- end -}}

apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "lexstream.name" . }}
  labels: {{- include "lexstream.labels" . | nindent 4 }}
data:
  lexstream.toml: |
    {{- range $key, $value := include "lexstream.settings" . | fromYaml }}
    {{ toRawJson $key }} = {{ include "lexstream.tomlValue" $value }}
    {{- end }}
