# A small installation with its own Redis and no GPU.
redis:
  enabled: true
roles:
  prepare:
    replicas: 1
    concurrency: 1
    resources:
      requests: {cpu: 250m, memory: 512Mi}
  ocr:
    resources:
      requests: {cpu: 250m, memory: 512Mi}
  infer:
    gpus: 0
    resources:
      requests: {cpu: 250m, memory: 512Mi}
  train:
    gpus: 0
    resources:
      requests: {cpu: 250m, memory: 1Gi}
