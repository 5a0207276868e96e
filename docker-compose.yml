# docker compose up -d --wait
# docker compose exec api mandiscan keys create
#
# Any other MANDISCAN_* or AWS_* setting goes in a .env file beside this one: see docs/reference/settings.md.
name: mandiscan

x-mandiscan: &mandiscan
  build: .
  init: true
  restart: unless-stopped
  env_file:
    - path: .env
      required: false
  environment: &environment
    MANDISCAN_API_KEY: ${MANDISCAN_API_KEY:-}
    # Sign-in with OpenID Connect is off until .env sets these: see docs/reference/access.md.
    MANDISCAN_PUBLIC_URL: ${MANDISCAN_PUBLIC_URL:-}
    MANDISCAN_OIDC_ISSUER: ${MANDISCAN_OIDC_ISSUER:-}
    MANDISCAN_OIDC_CLIENT_ID: ${MANDISCAN_OIDC_CLIENT_ID:-}
    MANDISCAN_OIDC_CLIENT_SECRET: ${MANDISCAN_OIDC_CLIENT_SECRET:-}
    MANDISCAN_OIDC_ROLES: ${MANDISCAN_OIDC_ROLES:-}
    # A proxy on this machine reaches the API from the gateway of compose's network, not from 127.0.0.1.
    MANDISCAN_TRUSTED_PROXIES: ${MANDISCAN_TRUSTED_PROXIES:-}
    MANDISCAN_REDIS_URL: ${MANDISCAN_REDIS_URL:-redis://redis:6379/0}
    MANDISCAN_STORAGE_URL: ${MANDISCAN_STORAGE_URL:-/data/files}
  volumes:
    - files:/data
  networks: [default, records]
  depends_on:
    redis:
      condition: service_healthy
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: local

x-probe: &probe
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 60s

services:
  api:
    <<: *mandiscan
    command: [mandiscan, api, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:${MANDISCAN_PORT:-8000}:8000
    healthcheck:
      <<: *probe
      # http.client, since it knows of no proxy.
      test:
        - CMD
        - python
        - -c
        - >-
          import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, timeout=8);
          c.request('GET', '/readyz'); exit(c.getresponse().status != 200)

  worker:
    <<: *mandiscan
    command: [mandiscan, worker]
    healthcheck:
      <<: *probe
      test: [CMD, mandiscan, worker, --check]

  # Lets nobody in until MANDISCAN_DICOM_CALLERS names them: see docs/reference/settings.md.
  dicom:
    <<: *mandiscan
    command: [mandiscan, dicom]
    environment:
      <<: *environment
      MANDISCAN_DICOM_HOST: 0.0.0.0
      MANDISCAN_DICOM_PORT: "11112"
      MANDISCAN_DICOM_CALLERS: ${MANDISCAN_DICOM_CALLERS:-}
    ports:
      - 127.0.0.1:${MANDISCAN_DICOM_PORT:-11112}:11112
    healthcheck:
      <<: *probe
      # Port 11112 is listening. A connection would be logged as a stranger's.
      test: [CMD, grep, -q, ":2B68 00000000:0000 0A", /proc/net/tcp]

  redis:
    image: redis:8-alpine
    restart: unless-stopped
    # Every write is on disk before its reply, and nothing is ever evicted.
    command:
      [redis-server, --dir, /data, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction, --save, ""]
    volumes:
      - records:/data
    networks: [records]
    logging: *logging
    healthcheck:
      <<: *probe
      interval: 2s
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

networks:
  records:
    internal: true

volumes:
  files:
  records:
