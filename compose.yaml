# Two replicas on one store, behind a proxy. See docs/deployment.md.
name: crossquote

x-replica: &replica
  build: .
  env_file: .env
  init: true
  restart: unless-stopped
  stop_grace_period: 15s
  ulimits:
    nofile: 8192
  cap_drop: [ALL]
  depends_on:
    store:
      condition: service_healthy

services:
  one:
    <<: *replica
    volumes: [one:/data, logins:/data/logins, ./deploy/config.toml:/data/config.toml:ro]

  two:
    <<: *replica
    volumes: [two:/data, logins:/data/logins, ./deploy/config.toml:/data/config.toml:ro]

  store:
    image: valkey/valkey:8
    restart: unless-stopped
    command:
      - valkey-server
      - --requirepass
      - &password ${CROSSQUOTE_STATE_PASSWORD:?put it in .env, as docs/deployment.md shows}
      - --appendonly
      - "yes"
      - --maxmemory
      - 1gb
      - --maxmemory-policy
      - allkeys-lru
    environment:
      REDISCLI_AUTH: *password
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 2s
      retries: 30
    volumes: [store:/data]

  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["127.0.0.1:8765:8765"]
    volumes: [./deploy/Caddyfile:/etc/caddy/Caddyfile:ro, proxy:/data]
    depends_on: [one, two]

volumes:
  one:
  two:
  logins:
  store:
  proxy:
