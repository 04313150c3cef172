# A Ray cluster with PostgreSQL, S3 storage and MLflow on one host. The secrets are in docker/.env: see docs/cluster.md.
name: gan-tuner

x-secrets:
  postgres: &postgres-password ${POSTGRES_PASSWORD:?set it in docker/.env}
  # Ray and MLflow share one token, because anyone who can submit a job can read everything anyway.
  token: &token ${RAY_AUTH_TOKEN:?set it in docker/.env}
  s3: &s3-keys
    AWS_ACCESS_KEY_ID: tuner
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in docker/.env}

x-s3-client: &s3-client
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1

x-checks: &checks
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 120s

x-tuner: &tuner
  image: gan-tuner:local
  pull_policy: never
  init: true
  restart: unless-stopped

x-ray-environment: &ray-environment
  <<: *s3-client
  RAY_AUTH_MODE: token
  RAY_AUTH_TOKEN: *token

x-worker: &worker
  <<: *tuner
  command: [python, -m, tuner.node, "--address=head:6379"]
  environment: *ray-environment
  shm_size: 4gb
  volumes:
    - cache:/home/tuner/.cache
    - ${DATA_FOLDER:-./data}:/data:ro
  depends_on:
    head: {condition: service_healthy}
  healthcheck:
    <<: *checks
    test: [CMD, python, -c, "import psutil; assert any(p.name() == 'raylet' for p in psutil.process_iter())"]

services:
  postgres:
    image: postgres:18
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    environment:
      POSTGRES_USER: tuner
      POSTGRES_PASSWORD: *postgres-password
    ports: ["127.0.0.1:5432:5432"]
    volumes:
      - postgres:/var/lib/postgresql
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *checks
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=tuner]

  s3:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [weed]
    # Only the S3 port asks for credentials, so SeaweedFS's other ports stay within its container.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -master.port=9333
      # The default value. Left out, SeaweedFS's parts reconnect to the master at the start, which about one time in ten
      # leaves it spinning on two cores for good.
      - -master.port.grpc=19333
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.port=8080
      - -volume.max=0
      - -filer.port=8888
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
    restart: unless-stopped
    environment:
      <<: *s3-keys
      # SeaweedFS also opens a gRPC port that gives an account to anyone, and the host's users can reach it at the
      # container's address. No option turns it off, but with TLS on and no certificate it accepts no connection.
      WEED_GRPC_S3_CERT: /dev/null
      WEED_GRPC_S3_KEY: /dev/null
      WEED_GRPC_CA: /dev/null
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  bucket:
    <<: *tuner
    # Only this service builds the image, because parallel builds of one tag collide. The other services that use the
    # image depend on this one.
    build: {context: .., dockerfile: docker/Dockerfile}
    pull_policy: build
    restart: on-failure
    command:
      - python
      - -c
      - import boto3; s3 = boto3.resource('s3'); b = s3.Bucket('tuner'); b in s3.buckets.all() or b.create()
    environment: *s3-client
    depends_on:
      s3: {condition: service_healthy}

  mlflow:
    <<: *tuner
    command:
      - mlflow
      - server
      - --backend-store-uri=postgresql+psycopg://tuner@postgres:5432/mlflow
      - --artifacts-destination=s3://tuner/mlflow
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      # This Gunicorn configuration requires the token. MLflow refuses --allowed-hosts together with Gunicorn options,
      # so the hosts are set through the environment.
      - >-
        --gunicorn-opts=--config=python:tuner.views.mlflow.access --threads=8
        --env=MLFLOW_SERVER_ALLOWED_HOSTS=mlflow:*,localhost:*,127.0.0.1:*
    environment:
      <<: *s3-client
      PGPASSWORD: *postgres-password
      MLFLOW_TRACKING_TOKEN: *token
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]

  head:
    <<: *tuner
    # The head runs the searches' drivers, and no trials.
    command: [python, -m, tuner.node, --head, --port=6379, --num-cpus=0, --dashboard-host=0.0.0.0, --dashboard-port=8265]
    environment:
      <<: *ray-environment
      PGPASSWORD: *postgres-password
      TUNER_STORAGE: postgresql+psycopg://tuner@postgres:5432/optuna
      TUNER_CHECKPOINTS: s3://tuner/searches
      MLFLOW_TRACKING_URI: http://mlflow:5000
      MLFLOW_TRACKING_TOKEN: *token
    shm_size: 2gb
    ports: ["127.0.0.1:8265:8265"]
    volumes: ["runs:/home/tuner/runs"]
    depends_on:
      mlflow: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8265/api/gcs_healthz')"]

  worker: *worker

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    shm_size: 32gb # an upper limit; the data loaders of eight GPUs pass their batches through shared memory
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

volumes:
  postgres:
  s3:
  runs:
  cache:
