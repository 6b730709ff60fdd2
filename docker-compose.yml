# Guardian on Postgres. There is no default password, so first:
#
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env
#   docker compose up --wait
#   docker compose exec guardian guardian keys env    # the key for agents
name: guardian

services:
  guardian:
    build: .
    environment:
      GUARDIAN_DATABASE_URL: postgres://guardian@postgres:5432/guardian?sslmode=disable
      # Outside the URL, a password needs no escaping.
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?put a password in .env; see the top of docker-compose.yml}
    ports:
      - 127.0.0.1:8787:8787
    volumes:
      - keys:/data
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      test: [CMD, guardian, ready]
      interval: 5s
      timeout: 6s
      start_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: guardian
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up the database has only a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=guardian]
      interval: 5s
      start_period: 30s
    restart: unless-stopped

volumes:
  keys:
  database:
