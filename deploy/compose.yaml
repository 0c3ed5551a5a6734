# The whole system on one machine. See docs/setup.md.
name: lexstream

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-variables: &variables
  LEXSTREAM_CONFIG: /etc/lexstream/lexstream.toml
  LEXSTREAM_STORE: s3://lexstream
  LEXSTREAM_REDIS_URL: redis://:${REDIS_PASSWORD:?run ./make-secrets in the deploy folder}@redis:6379/0
  AWS_ENDPOINT_URL: http://minio:9000
  AWS_ACCESS_KEY_ID: lexstream
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run ./make-secrets in the deploy folder}
  AWS_DEFAULT_REGION: us-east-1

x-role: &role
  <<: *confined
  build: {context: .., dockerfile: deploy/Dockerfile, target: cpu}
  environment: *variables
  volumes:
    - ./lexstream.toml:/etc/lexstream/lexstream.toml:ro
    - ./certificates:/etc/certificates:ro
  stop_grace_period: 35s  # work.drain_seconds, and time to hand back the rest
  depends_on:
    redis: {condition: service_healthy}
    bucket: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9400/readyz')"]
    interval: 15s
    start_period: 1m

x-one-thread: &one-thread
  environment: {<<: *variables, OMP_NUM_THREADS: "1"}

x-checkpoints: &checkpoints
  volumes:
    - ./lexstream.toml:/etc/lexstream/lexstream.toml:ro
    - ./certificates:/etc/certificates:ro
    - training:/var/lib/lexstream

x-gpu: &gpu
  profiles: [gpu]
  build: {context: .., dockerfile: deploy/Dockerfile, target: gpu}
  environment: {<<: *variables, LEXSTREAM_GPU: required}
  deploy:
    resources:
      reservations:
        devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

services:
  beat: {<<: *role, command: [beat]}
  producer: {<<: *role, command: [producer]}
  prepare: {<<: [*one-thread, *role], command: [worker, prepare]}
  ocr: {<<: [*one-thread, *role], command: [worker, ocr]}
  infer: {<<: *role, command: [worker, infer]}
  train: {<<: [*checkpoints, *role], command: [worker, train]}
  shadow: {<<: [*one-thread, *role], command: [worker, shadow], profiles: [shadow]}
  serve:
    <<: *role
    command: [serve]
    environment:
      <<: *variables
      LEXSTREAM_HTTP__HOST: 0.0.0.0
      LEXSTREAM_HTTP__TOKEN: ${HTTP_TOKEN:?run ./make-secrets in the deploy folder}
    ports: ["127.0.0.1:8470:8470"]
  infer-gpu: {<<: [*gpu, *role], command: [worker, infer]}
  train-gpu: {<<: [*gpu, *checkpoints, *role], command: [worker, train]}

  redis:
    <<: *confined
    image: redis:7.4-alpine
    user: redis
    command: [
      redis-server, --port, "6379", --dir, /data, --appendonly, "yes", --save, "",
      --maxmemory, 2gb, --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD:?run ./make-secrets in the deploy folder}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run ./make-secrets in the deploy folder}
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      start_period: 10m  # a large ledger loads slowly

  minio:
    <<: *confined
    build: {context: .., dockerfile: deploy/Dockerfile, target: minio}
    command: [server, /var/lib/lexstream/data, --address, "0.0.0.0:9000"]
    environment:
      MINIO_ROOT_USER: lexstream
      MINIO_ROOT_PASSWORD: ${S3_SECRET_KEY:?run ./make-secrets in the deploy folder}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["store:/var/lib/lexstream"]

  # Creates the bucket once. boto3's retries wait for MinIO.
  bucket:
    <<: *role
    restart: "no"
    entrypoint: [python, -c]
    command:
      - |
        import boto3
        s3 = boto3.client("s3")
        if "lexstream" not in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]:
            s3.create_bucket(Bucket="lexstream")
    environment: {<<: *variables, AWS_RETRY_MODE: standard, AWS_MAX_ATTEMPTS: "10"}
    depends_on: [minio]
    healthcheck: {disable: true}

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/files/alerts.yaml:/etc/prometheus/rules/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run ./make-secrets in the deploy folder}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/lexstream-throughput.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ../helm/files/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  grafana:
  prometheus:
  redis:
  store:
  training:
