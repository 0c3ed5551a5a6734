# Built from deploy/Dockerfile. A role with GPUs takes the GPU image.
image:
  repository: lexstream
  cpuTag: ""  # by default <appVersion>-cpu
  gpuTag: ""  # by default <appVersion>-gpu
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required: s3://bucket/prefix, or a folder on a volume that all pods share.
store: ""

# Required: a Secret whose keys become every role's variables. It holds LEXSTREAM_REDIS_URL (or, with
# redis.enabled, REDIS_PASSWORD) and, unless workload identity gives access to the store, the AWS_* keys.
existingSecret: ""

# The private CA of Redis or RabbitMQ, if they have one: a Secret, and its key that holds the PEM file.
tls:
  caSecret: ""
  caKey: ca.crt

# The content of lexstream.toml. It goes into a ConfigMap, so URLs with passwords belong in the Secret.
settings: {}

# For every role, as in a pod's spec.
env: []
volumes: []
volumeMounts: []
podLabels: {}
podAnnotations: {}
priorityClassName: ""

serviceAccount:
  create: true
  name: ""  # by default the release's
  annotations: {}  # for workload identity

# Each role also takes env, nodeSelector, affinity and tolerations.
#   concurrency  Child processes in a pod.
#   threads      Threads that each child computes with.
#   scaling      Takes the place of replicas under keda.enabled.
roles:
  beat:
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 2Gi}
  producer:
    resources:
      requests: {cpu: 250m, memory: 256Mi}
      limits: {memory: 2Gi}
  prepare:
    replicas: 2
    concurrency: 2
    scaling: {minReplicas: 1, maxReplicas: 8}
    resources:
      requests: {cpu: "2", memory: 2Gi}
      limits: {memory: 6Gi}
  ocr:  # reads scans, and files over settings.work.large_bytes
    replicas: 1
    concurrency: 1
    scaling: {minReplicas: 0, maxReplicas: 8}
    resources:
      requests: {cpu: "1", memory: 1Gi}
      limits: {memory: 4Gi}
  infer:
    replicas: 1
    concurrency: 2  # one process fetches and stores while the card computes for the other
    threads: 1
    gpus: 1
    scaling: {minReplicas: 1, maxReplicas: 4}
    resources:
      requests: {cpu: "2", memory: 4Gi}
      limits: {memory: 12Gi}
  train:
    learningResources:  # without settings.retraining it only learns from decisions, with these and no GPU
      requests: {cpu: 100m, memory: 512Mi}
      limits: {memory: 6Gi}
    gpus: 1
    existingClaim: ""  # keeps checkpoints when the pod is replaced
    resources:
      requests: {cpu: "2", memory: 8Gi}
      limits: {memory: 24Gi}
  serve:  # the API and the page
    replicas: 1
    resources:
      requests: {cpu: 250m, memory: 512Mi}
      limits: {memory: 6Gi}
  shadow:  # runs only if one of settings.routes has a shadow
    resources:
      requests: {cpu: 250m, memory: 1Gi}
      limits: {memory: 6Gi}

# For the roles that have GPUs.
gpu:
  policy: required  # without a working card, work waits; `auto` falls back to the CPU
  resourceName: nvidia.com/gpu
  runtimeClassName: ""
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

# Without a Service, the API and the page listen on the pod's loopback, for `kubectl port-forward`.
http:
  service: false  # needs LEXSTREAM_HTTP__TOKEN or LEXSTREAM_HTTP__TOKENS in the Secret
  hosts: []  # the names of your Ingress; the Service's own are added
  clients: []  # network policy peers that may connect

keda:
  enabled: false
  chunksPerChild: 2  # one in hand and one waiting
  cooldownSeconds: 300

monitoring:
  host: 0.0.0.0  # "::" in an IPv6 cluster
  serviceMonitor:
    enabled: false
    interval: 15s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
    docsUrl: ""  # where your copy of docs/ can be read, for the alerts' runbook links
  dashboards:
    enabled: false
    labels: {grafana_dashboard: "1"}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: true
  # Who may reach the metrics port: Prometheus and KEDA.
  scrapers:
    - namespaceSelector:
        matchExpressions:
          - {key: kubernetes.io/metadata.name, operator: In, values: [monitoring, keda]}
  # What the roles may reach, besides DNS. Add `to` to name the hosts.
  egress:
    - ports:
        - {port: 80}  # EUR-Lex, and the agents of workload identity
        - {port: 443}
        - {port: 5671}
        - {port: 5672}
        - {port: 6379}
        - {port: 9000}

# One persistent Redis without failover, for trials.
redis:
  enabled: false
  image: redis:7.4-alpine
  maxmemory: 1gb
  storage: 8Gi
  storageClassName: ""
  subscribers: []  # network policy peers that may connect, besides the roles
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 2Gi}
