apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "lexstream.name" . }}
  labels: {{- include "lexstream.labels" . | nindent 4 }}
data:
  lexstream.toml: | {{- include "lexstream.settings" . | fromYaml | toToml | nindent 4 }}
