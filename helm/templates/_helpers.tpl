{{/* Short enough for a suffix, and for the hash that a StatefulSet adds to it. */}}
{{- define "lexstream.name" -}}
{{- $name := ternary .Release.Name (printf "%s-lexstream" .Release.Name) (contains "lexstream" .Release.Name) -}}
{{- $name | trunc 44 | trimSuffix "-" -}}
{{- end -}}

{{/* What tells this release's series from another's in Prometheus. */}}
{{- define "lexstream.job" -}}
{{ .Release.Namespace }}/{{ include "lexstream.name" . }}
{{- end -}}

{{/* Selects the pods of every role. */}}
{{- define "lexstream.selector" -}}
app.kubernetes.io/name: lexstream
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "lexstream.redisSelector" -}}
app.kubernetes.io/name: lexstream-redis
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "lexstream.labels" -}}
{{ include "lexstream.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "lexstream.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "lexstream.name" .) }}
{{- end -}}

{{- define "lexstream.secret" -}}
{{ required "Set existingSecret to the Secret that holds LEXSTREAM_REDIS_URL or REDIS_PASSWORD." .Values.existingSecret | quote }}
{{- end -}}

{{/* The chart sizes grace periods and scaling by these two settings, so it always states them. */}}
{{- define "lexstream.settings" -}}
{{- $defaults := dict "work" (dict "drain_seconds" 20 "max_chunks" 32) -}}
{{ mergeOverwrite $defaults (deepCopy .Values.settings) | toYaml }}
{{- end -}}

{{- define "lexstream.podSecurity" -}}
runAsNonRoot: true
runAsUser: {{ . }}
runAsGroup: {{ . }}
fsGroup: {{ . }}
{{- /* Or each start would change the owner of every file, and every document would look changed. */}}
fsGroupChangePolicy: OnRootMismatch
seccompProfile: {type: RuntimeDefault}
{{- end -}}

{{- define "lexstream.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end -}}
