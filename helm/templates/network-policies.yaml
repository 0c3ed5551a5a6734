{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "lexstream.name" . }}
  labels: {{- include "lexstream.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "lexstream.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- /* An empty `from` would admit everyone. */}}
  {{- with .Values.networkPolicy.scrapers }}
  ingress:
    - from: {{- toYaml . | nindent 8 }}
      ports: [{port: metrics}]
  {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if .Values.redis.enabled }}
    - to:
        - podSelector:
            matchLabels: {{- include "lexstream.redisSelector" . | nindent 14 }}
      ports: [{port: 6379}]
    {{- end }}
    {{- with .Values.networkPolicy.egress }}{{ toYaml . | nindent 4 }}{{ end }}
{{- with (.Values.http).clients }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "lexstream.name" $ }}-serve
  labels: {{- include "lexstream.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "lexstream.selector" $ | nindent 6 }}
      app.kubernetes.io/component: serve
  policyTypes: [Ingress]
  ingress:
    - from: {{- toYaml . | nindent 8 }}
      ports: [{port: http}]
{{- end }}
{{- if .Values.redis.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "lexstream.name" . }}-redis
  labels: {{- include "lexstream.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "lexstream.redisSelector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "lexstream.selector" . | nindent 14 }}
        {{- with .Values.redis.subscribers }}{{ toYaml . | nindent 8 }}{{ end }}
      ports: [{port: 6379}]
{{- end }}
{{- end }}
