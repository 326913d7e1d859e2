# For compose.yml.
global:
  scrape_interval: 5s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: optswarm
    dns_sd_configs:
      - { names: [coordinator, worker], type: A, port: 7402 }
