# docker compose -f deploy/compose.yml up --scale worker=2
# Only loopback ports are published, and the network is this project's own, so it goes without keys.
name: optswarm
x-optswarm: &optswarm
  build: { context: .., dockerfile: deploy/Containerfile }
  image: optswarm
  read_only: true
  tmpfs: [/tmp]
  restart: unless-stopped
  environment: { OPTSWARM_INSECURE: "true", OPTSWARM_METRICS: "0.0.0.0:7402" }
services:
  coordinator:
    <<: *optswarm
    command: [coordinator, --listen, "0.0.0.0:7400", --workers-listen, "0.0.0.0:7401", --state, .]
    ports: ["127.0.0.1:7400:7400"]
    volumes: ["state:/var/lib/optswarm"]
  worker:
    <<: *optswarm
    command: [worker, --join, "coordinator:7401"]
  prometheus:
    image: prom/prometheus:v2.53.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../dashboards/alerts.yml:/etc/prometheus/alerts.yml:ro
  grafana:
    image: grafana/grafana:11.6.0
    ports: ["127.0.0.1:3000:3000"]
    environment: { GF_AUTH_ANONYMOUS_ENABLED: "true" }
    volumes:
      - ../dashboards/provisioning:/etc/grafana/provisioning:ro
      - ../dashboards/search.json:/var/lib/grafana/dashboards/search.json:ro
      - ../dashboards/fleet.json:/var/lib/grafana/dashboards/fleet.json:ro
volumes:
  state:
