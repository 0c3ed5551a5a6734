{{- $noTables := empty .Values.settings.retraining }}
{{- $learns := dig "learning" "enabled" true .Values.settings }}
{{- $idle := dict "train" (and $noTables (not $learns)) "shadow" true }}
{{- range .Values.settings.routes }}{{ if .shadow }}{{ $_ := set $idle "shadow" false }}{{ end }}{{ end }}
{{- range $name, $role := .Values.roles }}
{{- if not (get $idle $name) }}
{{- if and (eq $name "train") $noTables }}
{{- $role = set (set (deepCopy $role) "gpus" 0) "resources" $role.learningResources }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "lexstream.name" $ }}-{{ $name }}
  labels:
    {{- include "lexstream.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $name }}
spec:
  {{- if eq $name "serve" }}
  replicas: {{ $role.replicas }}
  {{- else if not $role.scaling }}
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  {{- if not $.Values.keda.enabled }}
  replicas: {{ $role.replicas }}
  {{- end }}
  strategy:
    type: RollingUpdate
    {{- /* A surge would wait for a spare card. */}}
    rollingUpdate: {maxSurge: {{ ternary 1 0 (empty $role.gpus) }}, maxUnavailable: {{ ternary 0 1 (empty $role.gpus) }}}
  {{- end }}
  selector:
    matchLabels:
      {{- include "lexstream.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $name }}
  template: {{- include "lexstream.pod" (dict "root" $ "name" $name "role" $role) | nindent 4 }}
{{- end }}
{{- end }}
