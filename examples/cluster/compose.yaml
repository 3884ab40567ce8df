# Three nodes and three NATS servers on one machine, to try a cluster. See docs/cluster.md.
#   export MILLRACE_KEY=$(openssl rand -hex 24) NATS_PASSWORD=p$(openssl rand -hex 16) MILLRACE_PASSWORD=...
#   docker compose -f examples/cluster/compose.yaml up
# Keep those values: the nodes cannot open their data without the key. The canvas is at https://localhost:8443.
x-nats: &nats
  image: nats:2.12
  restart: unless-stopped
  command: [--config, /etc/nats/millrace.conf]

x-node: &node
  build: {context: ../.., dockerfile: examples/Dockerfile}
  restart: unless-stopped
  stop_grace_period: 60s
  depends_on: [nats1, nats2, nats3]
  environment:
    MILLRACE_KEY: ${MILLRACE_KEY:?set it to a long random text}
    MILLRACE_PASSWORD: ${MILLRACE_PASSWORD:?set the password of the user admin}
    MILLRACE_CLUSTER: nats://millrace:${NATS_PASSWORD:?set it to a letter and random hex digits}@nats1:4222,nats://millrace:${NATS_PASSWORD}@nats2:4222,nats://millrace:${NATS_PASSWORD}@nats3:4222

services:
  nats1:
    <<: *nats
    environment: {NAME: nats1, NATS_PASSWORD: "${NATS_PASSWORD}"}
    volumes: [./nats.conf:/etc/nats/millrace.conf:ro, nats1:/data]
  nats2:
    <<: *nats
    environment: {NAME: nats2, NATS_PASSWORD: "${NATS_PASSWORD}"}
    volumes: [./nats.conf:/etc/nats/millrace.conf:ro, nats2:/data]
  nats3:
    <<: *nats
    environment: {NAME: nats3, NATS_PASSWORD: "${NATS_PASSWORD}"}
    volumes: [./nats.conf:/etc/nats/millrace.conf:ro, nats3:/data]

  node1:
    <<: *node
    hostname: node1
    ports: ["127.0.0.1:8443:8443"]
    volumes: [node1:/data]
  node2:
    <<: *node
    hostname: node2
    ports: ["127.0.0.1:8444:8443"]
    volumes: [node2:/data]
  node3:
    <<: *node
    hostname: node3
    ports: ["127.0.0.1:8445:8443"]
    volumes: [node3:/data]

volumes: {nats1: {}, nats2: {}, nats3: {}, node1: {}, node2: {}, node3: {}}
