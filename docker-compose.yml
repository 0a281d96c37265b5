# Outvote with all that it needs, on one machine. See docs/deploy.md.
#   echo "GRAFANA_PASSWORD=$(openssl rand -hex 16)" > .env
#   echo "CONSOLE_TOKEN=$(openssl rand -hex 16)" >> .env
#   docker compose up --build --detach
name: outvote

x-outvote: &outvote
  build:
    context: .
    dockerfile: deploy/Dockerfile
  environment:
    OUTVOTE_CONFIG: /etc/outvote/outvote.toml
  volumes:
    - ./deploy/outvote.toml:/etc/outvote/outvote.toml:ro
    - kernels:/var/cache/outvote
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped

x-checks: &checks
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 2m

services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # The trainer reads four weeks back from the topic.
      KAFKA_LOG_RETENTION_HOURS: 720
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *checks
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
    restart: unless-stopped

  redis:
    image: redis:8.8.0
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      <<: *checks
      test: [CMD, redis-cli, -e, ping]
    restart: unless-stopped

  # No port is published, so that `docker compose up --scale worker=3` works. Prometheus finds each by DNS.
  worker:
    <<: *outvote
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    depends_on:
      kafka: {condition: service_healthy}
      redis: {condition: service_healthy}
      demo-history: {condition: service_completed_successfully}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
    # Time for the last checkpoints.
    stop_grace_period: 1m

  # In a container it must listen beyond loopback, so it does not start without a token.
  console:
    <<: *outvote
    command: [console, --host, 0.0.0.0, --port, "8001"]
    environment:
      OUTVOTE_CONFIG: /etc/outvote/outvote.toml
      OUTVOTE_CONSOLE_TOKEN: "${CONSOLE_TOKEN:-}"
    ports: ["127.0.0.1:8001:8001"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8001/healthz')"]

  trainer:
    <<: *outvote
    command: [train, "kafka:metrics", --since, 4w, --every, 6h]
    depends_on:
      kafka: {condition: service_healthy}
      redis: {condition: service_healthy}
      demo-history: {condition: service_completed_successfully}

  # Generated metrics. Delete both services, and the lines above that name the first, to watch your own.
  demo-history:
    <<: *outvote
    command: [generate, --history, 23d]
    depends_on:
      kafka: {condition: service_healthy}
    restart: on-failure

  demo-producer:
    <<: *outvote
    command: [generate]
    depends_on:
      demo-history: {condition: service_completed_successfully}

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/outvote/prometheus.yml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/outvote:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *checks
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:9090/-/ready"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: "${GRAFANA_PASSWORD:?choose a password for Grafana's user admin, in .env}"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/outvote.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:3000/api/health"]
    restart: unless-stopped

volumes:
  kafka:
  redis:
  kernels:
  prometheus:
  grafana:
