# Postgres with two workers. See docs/install.md.
name: meta-harness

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

  worker:
    build: .
    restart: unless-stopped
    # Time to hand its branches back.
    stop_grace_period: 30s
    deploy:
      replicas: 2
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      META_HARNESS_DB: postgres://meta_harness@postgres:5432/meta_harness
      PGPASSWORD:
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:

volumes:
  postgres:
