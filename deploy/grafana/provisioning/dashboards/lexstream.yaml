apiVersion: 1
providers:
  - name: lexstream
    type: file
    folder: lexstream
    options: {path: /etc/grafana/dashboards}
