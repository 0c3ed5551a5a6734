{{- $maxChunks := (include "lexstream.settings" . | fromYaml).work.max_chunks | int }}
{{- range $name, $role := .Values.roles }}
{{- if $role.scaling }}
{{- $most := ternary $role.scaling.maxReplicas $role.replicas $.Values.keda.enabled }}
{{- $children := mul $most $role.concurrency }}
{{- if gt $children $maxChunks }}
{{- fail (printf "roles.%s would run %d children, but settings.work.max_chunks lets only %d work at once. Raise it." $name $children $maxChunks) }}
{{- end }}
{{- if $.Values.keda.enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "lexstream.name" $ }}-{{ $name }}
  labels: {{- include "lexstream.labels" $ | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ include "lexstream.name" $ }}-{{ $name }}
  minReplicaCount: {{ $role.scaling.minReplicas }}
  maxReplicaCount: {{ $most }}
  pollingInterval: 10
  cooldownPeriod: {{ $.Values.keda.cooldownSeconds }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: {{ $.Values.keda.cooldownSeconds }}}
  triggers:
    {{- /* The ledger's count includes work in hand, which the length of a queue does not. */}}
    - type: metrics-api
      metadata:
        url: http://{{ include "lexstream.name" $ }}-beat.{{ $.Release.Namespace }}.svc:9400/backlog
        valueLocation: {{ $name }}
        {{- /* Low enough that a full lane reaches maxReplicas. */}}
        targetValue: {{ min (mul $role.concurrency $.Values.keda.chunksPerChild) (div $maxChunks $most) | quote }}
{{- end }}
{{- end }}
{{- end }}
