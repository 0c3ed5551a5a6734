apiVersion: v1
kind: Service
metadata:
  name: {{ include "lexstream.name" . }}-metrics
  labels:
    {{- include "lexstream.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "lexstream.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9400, targetPort: metrics}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "lexstream.name" . }}-beat
  labels: {{- include "lexstream.labels" . | nindent 4 }}
spec:
  publishNotReadyAddresses: true {{- /* one unreachable subscriber must not stop the scaling */}}
  selector:
    {{- include "lexstream.selector" . | nindent 4 }}
    app.kubernetes.io/component: beat
  ports:
    - {name: metrics, port: 9400, targetPort: metrics}
{{- if (.Values.http).service }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "lexstream.name" . }}-serve
  labels: {{- include "lexstream.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "lexstream.selector" . | nindent 4 }}
    app.kubernetes.io/component: serve
  ports:
    - {name: http, port: 80, targetPort: http}
{{- end }}
