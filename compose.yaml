# A cluster on one machine. docs/cluster.md shows how to make the three secrets that go in `.env`.
name: learnfit

x-cluster: &cluster
  LEARNFIT_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  LEARNFIT_DATABASE_URL: postgresql://learnfit:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/learnfit
  LEARNFIT_LEASE_SECONDS: ${LEARNFIT_LEASE_SECONDS:-}
  LEARNFIT_MAX_BATCH_SECONDS: ${LEARNFIT_MAX_BATCH_SECONDS:-}

x-learnfit: &learnfit
  build: {context: ., dockerfile: docker/Dockerfile}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  environment: *cluster
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  api:
    <<: *learnfit
    command: [learnfit, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *cluster
      LEARNFIT_TOKEN: ${LEARNFIT_TOKEN:?set it in .env}
      LEARNFIT_ALLOWED_HOSTS: ${LEARNFIT_ALLOWED_HOSTS:-}
      LEARNFIT_CORS_ORIGINS: ${LEARNFIT_CORS_ORIGINS:-}
      LEARNFIT_MAX_JOB_CPU_HOURS: ${LEARNFIT_MAX_JOB_CPU_HOURS:-}
      LEARNFIT_MAX_QUEUED_JOBS: ${LEARNFIT_MAX_QUEUED_JOBS:-}
      LEARNFIT_MAX_ROWS: ${LEARNFIT_MAX_ROWS:-}
      LEARNFIT_MAX_SPEC_BYTES: ${LEARNFIT_MAX_SPEC_BYTES:-}
      LEARNFIT_MAX_UPLOAD_BYTES: ${LEARNFIT_MAX_UPLOAD_BYTES:-}
    ports: ["${API_ADDRESS:-127.0.0.1}:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *learnfit
    command: [learnfit, worker, --concurrency, "${WORKER_CONCURRENCY:-1}"]
    stop_grace_period: 60s
    healthcheck:
      test:
        - CMD-SHELL
        - CELERY_BROKER_URL="$$LEARNFIT_BROKER_URL" celery inspect ping --timeout 3 | grep "@$$(hostname). OK"
      interval: 60s
      start_period: 60s

  migrate:
    <<: *learnfit
    command: [learnfit, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  redis:
    image: redis:7
    # Persistence is off, because lost messages are rebuilt from the database.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep PONG]
      interval: 5s

  postgres:
    # A later major version cannot open this volume without a dump and a restore.
    image: postgres:15
    # Each slot of a worker holds up to two connections.
    command: [postgres, -c, max_connections=500]
    environment:
      POSTGRES_USER: learnfit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      # Over TCP, because the image's first start runs a temporary server on the Unix socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, learnfit]
      interval: 5s
      start_period: 30s

volumes:
  database:
