#!/usr/bin/env bash
# Usage: server.sh install|start|kill|stop|certificate
#
# A throwaway MongoDB for the tests, on loopback. It needs micromamba and openssl.
# It is the one member of a replica set, which the tests initiate, unless MONGODB_ALONE is set.
# Port 27117 speaks both plain and TLS. It asks for a password, and lets the tests make the first user.
# kill keeps the data and stop deletes it.
family=mongodb
. "$(dirname "$0")/../../../internal/testserver/common.sh"

home=$cache/mongodb-8.3.7
port=27117

start() {
  make_certificate
  mkdir -p "$data/db"
  cat "$data/key.pem" "$data/certificate.pem" >"$data/both.pem"
  local replication=(--replSet tests --oplogSize 200 --keyFile "$data/members.key")
  [ -z "${MONGODB_ALONE:-}" ] || replication=()
  (umask 077 && echo millsecret >"$data/members.key")
  start_server mongod $port "$home/bin/mongod" --dbpath "$data/db" --bind_ip 127.0.0.1 --port $port --nounixsocket --auth --quiet "${replication[@]}" \
    --tlsMode allowTLS --tlsCertificateKeyFile "$data/both.pem" --tlsCAFile "$data/certificate.pem" --tlsAllowConnectionsWithoutCertificates \
    --wiredTigerCacheSizeGB 0.25 --setParameter diagnosticDataCollectionEnabled=false --setParameter enableTestCommands=1
}

case ${1:-} in
  install) conda_install "$home" mongodb=8.3.7 ;;
  start) start ;;
  kill) kill_server mongod $port ;;
  stop) kill_server mongod $port; rm -rf "$data" ;;
  certificate) cat "$data/certificate.pem" ;;
  *) fail "usage: server.sh install|start|kill|stop|certificate" ;;
esac
