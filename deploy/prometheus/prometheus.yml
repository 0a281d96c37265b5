global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

# To hear of these alerts, name your Alertmanager. docs/paging.md says how they go together with `notify`.
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["alertmanager:9093"]

scrape_configs:
  # The rules and the dashboard find workers by this job's name.
  - job_name: outvote
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 8000
        refresh_interval: 10s
