global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # Docker's DNS has an address for each replica that is running.
  - job_name: tokenwell
    dns_sd_configs:
      - {names: [tokenwell], type: A, port: 8080, refresh_interval: 5s}

  - job_name: haproxy
    params:
      scope: [backend]
    static_configs:
      - targets: ["haproxy:8080"]
