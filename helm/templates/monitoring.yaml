{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "lexstream.name" . }}
  labels:
    {{- include "lexstream.labels" . | nindent 4 }}
    {{- with $monitoring.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "lexstream.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      interval: {{ $monitoring.serviceMonitor.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "lexstream.job" . }}}
{{- end }}
{{- if $monitoring.prometheusRule.enabled }}
{{- $rules := .Files.Get "files/alerts.yaml" | replace `job="lexstream"` (printf `job="%s"` (include "lexstream.job" .)) }}
{{- with $monitoring.prometheusRule.docsUrl }}
{{- $rules = replace "runbook_url: docs" (printf "runbook_url: %s" (trimSuffix "/" .)) $rules }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "lexstream.name" . }}
  labels:
    {{- include "lexstream.labels" . | nindent 4 }}
    {{- with $monitoring.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- $rules | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboards.enabled }}
{{- range $path, $content := .Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "lexstream.name" $ }}-{{ base $path | trimPrefix "lexstream-" | trimSuffix ".json" }}
  labels:
    {{- include "lexstream.labels" $ | nindent 4 }}
    {{- with $monitoring.dashboards.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  {{ base $path }}: | {{- toString $content | nindent 4 }}
{{- end }}
{{- end }}
