global:
  # Short, so that the demo's panels fill quickly.
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - rules.yaml

scrape_configs:
  - job_name: whystop
    static_configs:
      - targets: ["whystop:9484"]
