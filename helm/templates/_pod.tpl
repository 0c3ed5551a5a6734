{{/* The pod of one role. Takes a dict of root, name and role. */}}
{{- define "lexstream.pod" -}}
{{- $values := .root.Values -}}
{{- $settings := include "lexstream.settings" .root -}}
metadata:
  labels:
    {{- include "lexstream.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .name }}
    {{- with $values.podLabels }}{{ toYaml . | nindent 4 }}{{ end }}
  annotations:
    checksum/settings: {{ sha256sum $settings }}
    {{- with $values.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  serviceAccountName: {{ include "lexstream.serviceAccount" .root }}
  automountServiceAccountToken: false
  enableServiceLinks: false {{- /* they would be named LEXSTREAM_*, like the settings */}}
  terminationGracePeriodSeconds: {{ (fromYaml $settings).work.drain_seconds | ceil | int | add 15 }}
  securityContext: {{- include "lexstream.podSecurity" 10001 | nindent 4 }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $values.priorityClassName }}
  priorityClassName: {{ . }}
  {{- end }}
  {{- if and .role.gpus $values.gpu.runtimeClassName }}
  runtimeClassName: {{ $values.gpu.runtimeClassName }}
  {{- end }}
  {{- with concat (.role.tolerations | default list) (ternary list $values.gpu.tolerations (empty .role.gpus)) }}
  tolerations: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with pick .role "nodeSelector" "affinity" }}{{ toYaml . | nindent 2 }}{{ end }}
  containers:
    - {{ include "lexstream.container" . | indent 6 | trim }}
  volumes:
    - name: settings
      configMap: {name: {{ include "lexstream.name" .root }}}
    - name: tmp
      emptyDir: {}
    - name: home
      {{- if .role.existingClaim }}
      persistentVolumeClaim: {claimName: {{ .role.existingClaim | quote }}}
      {{- else }}
      emptyDir: {}
      {{- end }}
    {{- with ($values.tls).caSecret }}
    - name: private-ca
      secret: {secretName: {{ quote . }}, items: [{key: {{ $values.tls.caKey | default "ca.crt" | quote }}, path: ca.pem}]}
    {{- end }}
    {{- with $values.volumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end -}}

{{- define "lexstream.container" -}}
{{- $values := .root.Values -}}
{{- $kind := ternary "cpu" "gpu" (empty .role.gpus) -}}
{{- $tag := get $values.image (printf "%sTag" $kind) | default (printf "%s-%s" .root.Chart.AppVersion $kind) -}}
{{- $resources := deepCopy (.role.resources | default dict) -}}
{{- if .role.gpus -}}
{{- $cards := dict $values.gpu.resourceName .role.gpus -}}
{{- $resources = merge $resources (dict "requests" $cards "limits" $cards) -}}
{{- end -}}
name: {{ .name }}
image: {{ printf "%s:%s" $values.image.repository $tag | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
{{- if has .name (list "beat" "producer" "serve") }}
args: [{{ .name }}]
{{- else }}
args: [worker, {{ .name }}, --concurrency, {{ .role.concurrency | default 1 | quote }}]
{{- end }}
envFrom:
  - secretRef: {name: {{ include "lexstream.secret" .root }}}
env: {{- include "lexstream.env" . | nindent 2 }}
ports:
  - {name: metrics, containerPort: 9400}
  {{- if eq .name "serve" }}
  - {name: http, containerPort: 8470}
  {{- end }}
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 90
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 15
  timeoutSeconds: 10
  failureThreshold: 4
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 10
  timeoutSeconds: 10
resources: {{- toYaml $resources | nindent 2 }}
securityContext: {{- include "lexstream.containerSecurity" . | nindent 2 }}
volumeMounts:
  - {name: settings, mountPath: /etc/lexstream, readOnly: true}
  - {name: home, mountPath: /var/lib/lexstream}
  - {name: tmp, mountPath: /tmp}
  {{- if ($values.tls).caSecret }}
  - {name: private-ca, mountPath: /etc/certificates, readOnly: true}
  {{- end }}
  {{- with $values.volumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}

{{- define "lexstream.env" -}}
{{- $values := .root.Values -}}
- {name: LEXSTREAM_CONFIG, value: /etc/lexstream/lexstream.toml}
- {name: LEXSTREAM_HOME, value: /var/lib/lexstream}
- {name: LEXSTREAM_STORE, value: {{ required "Set store to s3://bucket/prefix." $values.store | quote }}}
- {name: LEXSTREAM_MONITORING__HOST, value: {{ $values.monitoring.host | quote }}}
- {name: LEXSTREAM_MONITORING__PORT, value: "9400"}
- {name: OMP_NUM_THREADS, value: {{ .role.threads | default 1 | quote }}}
{{- if .role.gpus }}
- {name: LEXSTREAM_GPU, value: {{ $values.gpu.policy | default "required" | quote }}}
{{- end }}
{{- if eq .name "serve" }}
- {name: LEXSTREAM_HTTP__PORT, value: "8470"}
- {name: LEXSTREAM_HTTP__PRINT_LINK, value: "false"}
{{- if ($values.http).service }}
{{- $name := printf "%s-serve" (include "lexstream.name" .root) }}
{{- $hosts := list $name }}
{{- range list "" ".svc" ".svc.cluster.local" }}
{{- $hosts = append $hosts (printf "%s.%s%s" $name $.root.Release.Namespace .) }}
{{- end }}
- {name: LEXSTREAM_HTTP__HOST, value: {{ $values.monitoring.host | quote }}}
- {name: LEXSTREAM_HTTP__ALLOWED_HOSTS, value: {{ concat $hosts $values.http.hosts | toJson | quote }}}
{{- end }}
{{- end }}
{{- if ($values.tls).caSecret }}
- {name: LEXSTREAM_TLS__CA_FILE, value: /etc/certificates/ca.pem}
{{- end }}
{{- if $values.redis.enabled }}
- name: REDIS_PASSWORD
  valueFrom: {secretKeyRef: {name: {{ include "lexstream.secret" .root }}, key: REDIS_PASSWORD}}
- name: LEXSTREAM_REDIS_URL
  value: redis://:$(REDIS_PASSWORD)@{{ include "lexstream.name" .root }}-redis:6379/0
{{- else }}
{{- /* Named here too, so that a pod does not start without it. */}}
- name: LEXSTREAM_REDIS_URL
  valueFrom: {secretKeyRef: {name: {{ include "lexstream.secret" .root }}, key: LEXSTREAM_REDIS_URL}}
{{- end }}
{{- with concat $values.env (.role.env | default list) }}
{{ toYaml . }}
{{- end }}
{{- end -}}
