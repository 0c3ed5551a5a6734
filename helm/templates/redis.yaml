{{- if .Values.redis.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "lexstream.name" . }}-redis
  labels: {{- include "lexstream.labels" . | nindent 4 }}
spec:
  selector: {{- include "lexstream.redisSelector" . | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "lexstream.name" . }}-redis
  labels: {{- include "lexstream.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "lexstream.name" . }}-redis
  replicas: 1
  selector:
    matchLabels: {{- include "lexstream.redisSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "lexstream.redisSelector" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {{- include "lexstream.podSecurity" 999 | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: redis
          image: {{ .Values.redis.image | quote }}
          args: [
            redis-server, --port, "6379", --dir, /data, --appendonly, "yes", --save, "",
            --maxmemory, {{ .Values.redis.maxmemory | quote }}, --maxmemory-policy, noeviction,
            --requirepass, $(REDISCLI_AUTH)]
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: {{ include "lexstream.secret" . }}, key: REDIS_PASSWORD}}
          ports:
            - {name: redis, containerPort: 6379}
          livenessProbe:
            tcpSocket: {port: redis}
          readinessProbe:
            exec: {command: [redis-cli, -e, ping]}
          resources: {{- toYaml .Values.redis.resources | nindent 12 }}
          securityContext: {{- include "lexstream.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.redis.storageClassName }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.redis.storage }}}
{{- end }}
