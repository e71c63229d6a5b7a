# Postgres, the server and two workers. See docs/install.md.
name: meta-harness

x-meta-harness: &meta-harness
  build: .
  restart: unless-stopped
  # Time for a worker to hand its branches back.
  stop_grace_period: 30s
  depends_on:
    postgres:
      condition: service_healthy
  # The folder of the LangGraph app. A worker reads only its variables there: code comes through the database.
  volumes:
    - ${APP:-./examples/chat}:/app:ro

x-environment: &environment
  META_HARNESS_DB: postgres://meta_harness@postgres:5432/meta_harness
  PGPASSWORD:
  ANTHROPIC_API_KEY:
  OPENAI_API_KEY:

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_DB: meta_harness
      POSTGRES_USER: meta_harness
      POSTGRES_PASSWORD: ${PGPASSWORD:?Set PGPASSWORD in .env}
    ports:
      - 127.0.0.1:${PGPORT:-5432}:5432
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while the image sets itself up, a temporary server answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, meta_harness]
      interval: 2s
      retries: 30

  server:
    <<: *meta-harness
    command:
      - serve
      - --app=/app/langgraph.json
      - --host=0.0.0.0
      - --allow-origin=${PAGE_ORIGIN:-http://127.0.0.1:5173}
      - --no-worker
    ports:
      - 127.0.0.1:${SERVER_PORT:-8765}:8765
    environment:
      <<: *environment
      META_HARNESS_TOKEN:
    healthcheck:
      test: [CMD, node, --eval, "fetch('http://127.0.0.1:8765/health').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *meta-harness
    deploy:
      replicas: 2
    environment: *environment

volumes:
  postgres:
