# A server with Prometheus and Grafana. docs/deploying.md has the steps.
name: coilsight

services:
  coilsight:
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu}
    restart: unless-stopped
    stop_grace_period: 70s
    environment:
      COILSIGHT_API_KEY_FILE: /run/secrets/api_key
      COILSIGHT_LINE:  # passed on where it is set: /recipes/line.toml for a line file among the recipes
    secrets: [api_key]
    ports: ["8000:8000", "50051:50051"]
    volumes:
      - ${RECIPES:-../recipes}:/recipes  # writable, for teaching from the console
      - coils:/data
      - engines:/cache

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/coilsight/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - metrics:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/coilsight.json
    secrets: [grafana_password]
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/coilsight.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/coilsight.yaml:ro
      - ../helm/coilsight/files/dashboard.json:/dashboards/coilsight.json:ro

secrets:
  api_key: {file: secrets/api_key}
  grafana_password: {file: secrets/grafana_password}

volumes:
  coils:
  engines:
  metrics:
