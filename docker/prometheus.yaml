global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: coilsight
    static_configs:
      - targets: ["coilsight:8000"]
