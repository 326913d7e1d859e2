apiVersion: 1
providers:
  - name: optswarm
    type: file
    options:
      path: /var/lib/grafana/dashboards
