# For the Compose stack, whose DNS gives the address of each container of a service.
global:
  scrape_interval: 15s
  evaluation_interval: 1m

rule_files: [rules/*.yaml]

scrape_configs:
  - job_name: lexstream
    dns_sd_configs:
      - names: [beat, producer, prepare, ocr, infer, train, shadow, serve, infer-gpu, train-gpu]
        type: A
        port: 9400
        refresh_interval: 15s
