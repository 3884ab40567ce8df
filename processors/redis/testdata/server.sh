#!/usr/bin/env bash
# Usage: server.sh install|start|kill|stop|certificate
#
# Throwaway Redis servers for the tests, on loopback, all with the password "mill-secret". kill ends the standalone one,
# which has synced every write.
#
#   26400, 26401         standalone, plain and with TLS; it also has the user "mill" with the password "user-secret"
#   26402, 26403, 26404  a master, its replica, and their sentinel, which calls them "mill" and wants "sentinel-secret"
#   26405, 26406         a cluster
family=redis
. "$(dirname "$0")/../../../internal/testserver/common.sh"

serve() {
  local name=$1 port=$2
  shift 2
  mkdir -p "$data/$name"
  start_server "$name" "$port" redis-server --bind 127.0.0.1 --port "$port" --dir "$data/$name" --save '' \
    --requirepass mill-secret --masterauth mill-secret --repl-diskless-sync-delay 0 "$@"
}

ask() { REDISCLI_AUTH=mill-secret redis-cli -h 127.0.0.1 -p "$@"; }
says() { local text=$1; shift; [[ $(ask "$@") == *"$text"* ]]; }

start() {
  make_certificate
  serve standalone 26400 --appendonly yes --appendfsync always --user mill on '>user-secret' '~*' +@all \
    --tls-port 26401 --tls-cert-file "$data/certificate.pem" --tls-key-file "$data/key.pem" --tls-auth-clients no
  wait_until standalone says PONG 26400 ping

  serve master 26402
  serve replica 26403 --replicaof 127.0.0.1 26402
  [ -f "$data/sentinel.conf" ] || printf '%s\n' 'bind 127.0.0.1' 'port 26404' "dir $data" 'requirepass sentinel-secret' \
    'sentinel monitor mill 127.0.0.1 26402 1' 'sentinel auth-pass mill mill-secret' >"$data/sentinel.conf"
  [ -f "$data/sentinel.pid" ] || wait_until replica says master_link_status:up 26403 info
  start_server sentinel 26404 redis-server "$data/sentinel.conf" --sentinel

  serve low 26405 --cluster-enabled yes --cluster-port 26407
  serve high 26406 --cluster-enabled yes --cluster-port 26408
  if ! says cluster_state:ok 26405 cluster info; then
    { ask 26405 cluster addslotsrange 0 8191; ask 26406 cluster addslotsrange 8192 16383; } >/dev/null
    { ask 26405 cluster set-config-epoch 1; ask 26406 cluster set-config-epoch 2; ask 26405 cluster meet 127.0.0.1 26406 26408; } >/dev/null
  fi
  wait_until low says cluster_state:ok 26405 cluster info
  wait_until high says cluster_state:ok 26406 cluster info
}

case ${1:-} in
  install) apt_install redis-server redis-tools openssl ;;
  start) start ;;
  kill) kill_server standalone 26400 26401 ;;
  stop)
    for name in sentinel standalone master replica low high; do kill_server $name; done
    rm -rf "$data"
    ;;
  certificate) cat "$data/certificate.pem" ;;
  *) fail "usage: server.sh install|start|kill|stop|certificate" ;;
esac
