apiVersion: 1
providers:
  - name: outvote
    type: file
    options:
      path: /etc/grafana/dashboards
