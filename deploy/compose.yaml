# Prefect and MLflow on PostgreSQL, and a GPU worker: see docs/second-month.md.
# Neither server asks for a password, so they listen on this machine only.
name: nmtflow

x-ours: &ours
  image: nmtflow
  restart: unless-stopped
  init: true

x-health: &health
  interval: 5s
  retries: 60

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: nmtflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?letters and digits, in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host=127.0.0.1, --username=nmtflow]

  prefect:
    <<: *ours
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [prefect, --no-prompt, server, start, --host=0.0.0.0, --port=4200]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://nmtflow:${POSTGRES_PASSWORD}@postgres:5432/prefect
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /data/prefect-ui
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      DO_NOT_TRACK: "true"
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:4200/api/health')"]

  mlflow:
    <<: *ours
    pull_policy: never  # it is the image that `prefect` builds
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
      - --artifacts-destination=/data/artifacts
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://nmtflow:${POSTGRES_PASSWORD}@postgres:5432/mlflow
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: ""
    volumes: ["mlflow:/data"]
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:5000/health')"]

  worker:
    <<: *ours
    pull_policy: never
    command: [start-worker]
    env_file: [{path: worker.env, required: false}]  # the DVC remote's keys, such as AWS_ACCESS_KEY_ID
    environment:
      PROJECT_URL: ${PROJECT_URL:?the git URL of the project, in deploy/.env}
      PROJECT_NAME: ${PROJECT_NAME:?the name of its folder, in deploy/.env}
      SCHEDULE: ${SCHEDULE:-}
      PREFECT_API_URL: http://prefect:4200/api
      MLFLOW_TRACKING_URI: http://mlflow:5000
    volumes: ["worker:/data"]
    shm_size: 2gb  # for NCCL
    stop_grace_period: 2m  # to save a checkpoint
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
    depends_on:
      prefect: {condition: service_healthy}
      mlflow: {condition: service_healthy}

volumes:
  postgres:
  mlflow:
  worker:
