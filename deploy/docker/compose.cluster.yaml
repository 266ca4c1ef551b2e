# Two coordinators on PostgreSQL, and two workers:
#   PICKET_TOKEN=... PICKET_DB_PASSWORD=... docker compose -f compose.cluster.yaml up --build
# This database has no replica, so its volume is the one copy that counts.
name: picket-cluster

x-picket: &picket
  image: picket:0.2.0
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 1m

# The nodes reach each other by their host names.
x-coordinator: &coordinator
  <<: *picket
  command:
    - picket
    - run
    - /etc/picket/picket.yaml
    - --data=/var/lib/picket/data
    - --api=0.0.0.0:7420
    - --workers=0
    - --fleet=tcp://0.0.0.0:7421
    - --keys=/etc/picket/keys
  environment:
    PICKET_TOKEN: ${PICKET_TOKEN:?Set PICKET_TOKEN to a long random text}
    PICKET_CLUSTER: postgres://picket:${PICKET_DB_PASSWORD}@database:5432/picket
  healthcheck:
    test: [CMD, picket, cluster]
    interval: 30s
  depends_on:
    keygen: {condition: service_completed_successfully}
    database: {condition: service_healthy}

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: picket
      POSTGRES_DB: picket
      POSTGRES_PASSWORD: ${PICKET_DB_PASSWORD:?Set PICKET_DB_PASSWORD to random letters and digits}
    volumes: ["database:/var/lib/postgresql/data"]
    # Over TCP, as the image first runs a server on its socket alone to set itself up.
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=picket]
      interval: 2s
      retries: 30

  # Makes the fleet's keys on the first start, and keeps them on later ones.
  keygen:
    <<: *picket
    build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
    command: [picket, keygen, /etc/picket/keys]
    volumes: ["keys:/etc/picket/keys"]
    restart: "no"

  coordinator-a:
    <<: *coordinator
    hostname: coordinator-a
    ports: ["127.0.0.1:7420:7420"]
    volumes:
      - ./picket.yaml:/etc/picket/picket.yaml:ro
      - keys:/etc/picket/keys:ro
      - data-a:/var/lib/picket

  coordinator-b:
    <<: *coordinator
    hostname: coordinator-b
    ports: ["127.0.0.1:7430:7420"]
    volumes:
      - ./picket.yaml:/etc/picket/picket.yaml:ro
      - keys:/etc/picket/keys:ro
      - data-b:/var/lib/picket

  worker:
    <<: *picket
    command:
      - picket-worker
      - --join=tcp://coordinator-a:7421,tcp://coordinator-b:7421
      - --key=/etc/picket/keys/worker.key
    volumes: ["keys:/etc/picket/keys:ro"]
    deploy: {replicas: 2}
    depends_on: [coordinator-a, coordinator-b]

volumes:
  database:
  data-a:
  data-b:
  keys:
