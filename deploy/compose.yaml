# The demo, Prometheus and Grafana: docker compose -f deploy/compose.yaml up --build
name: whystop

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  whystop:
    <<: *confined
    build:
      context: ..
    command: [demo]
    read_only: true
    ports:
      - 127.0.0.1:8484:8484
      - 127.0.0.1:9484:9484

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.3
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --enable-feature=exemplar-storage
    volumes:
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ../dashboards/prometheus/rules.yaml:/etc/prometheus/rules.yaml:ro
    ports:
      - 127.0.0.1:9090:9090
    depends_on:
      whystop:
        condition: service_healthy

  grafana:
    <<: *confined
    image: grafana/grafana:12.4.3
    environment:
      # No login: the port is on loopback, and the data is made up.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Editor
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/why-calls-stop.json
    volumes:
      - ./compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/whystop.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/whystop.yaml:ro
      - ../dashboards/grafana:/etc/grafana/dashboards:ro
    ports:
      - 127.0.0.1:3000:3000
    depends_on: [prometheus]
