# The scaled mode on one machine. docs/how-to/deploying.md says what goes in .env.
name: feedback-desk

x-desk: &desk
  build: .
  env_file: [{path: .env, required: false}]
  environment:
    FEEDBACK_DATABASE_URL: postgresql://desk:${POSTGRES_PASSWORD:?set it in .env}@postgres/desk
    FEEDBACK_BROKER_URL: redis://redis:6379/0
    FEEDBACK_SECRET_KEY: ${FEEDBACK_SECRET_KEY:?set it in .env}
    FEEDBACK_PUBLIC_URL: ${FEEDBACK_PUBLIC_URL:-http://localhost:8000}
    FEEDBACK_LOG_FORMAT: json
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
  restart: unless-stopped
  # Longer than FEEDBACK_SHUTDOWN_SECONDS, and the five seconds that may follow it.
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  web:
    <<: *desk
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *desk
    command: [worker]
    healthcheck: {disable: true}
    deploy: {replicas: 2}

  scheduler:
    <<: *desk
    command: [scheduler]
    healthcheck: {disable: true}

  migrate:
    <<: *desk
    command: [migrate]
    healthcheck: {disable: true}
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: desk
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that sets the database up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, desk]
      interval: 5s
      retries: 12
    restart: unless-stopped

  redis:
    image: redis:8
    # It holds only wake-ups, and the scheduler repeats any that are lost.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
    restart: unless-stopped

volumes:
  postgres:
