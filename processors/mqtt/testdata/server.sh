#!/usr/bin/env bash
# Usage: server.sh install|start|restart|kill|stop|certificate
#
# A throwaway Mosquitto for the tests, on loopback. restart lets it save its sessions first; kill does not.
#
# Port 21883 is plain, 21884 has TLS, and 21885 speaks WebSocket. All take only the user "mill" with the password
# "mill-secret", who may use every topic but those under locked/. A packet may have 20 MB.
family=mqtt
. "$(dirname "$0")/../../../internal/testserver/common.sh"

ports=(21883 21884 21885)

start() {
  make_certificate
  mosquitto_passwd -c -b "$data/passwords" mill mill-secret
  printf 'user mill\ntopic deny locked/#\ntopic readwrite #\ntopic readwrite $share/#\n' >"$data/rights"
  cat >"$data/mosquitto.conf" <<SETTINGS
user $(id -un)
password_file $data/passwords
acl_file $data/rights
persistence true
persistence_location $data/
max_queued_messages 1000000
max_packet_size 20000000
set_tcp_nodelay true
listener 21883 127.0.0.1
listener 21884 127.0.0.1
certfile $data/certificate.pem
keyfile $data/key.pem
listener 21885 127.0.0.1
protocol websockets
socket_domain ipv4
SETTINGS
  start_server broker 21883 mosquitto -c "$data/mosquitto.conf"
  wait_until broker listening 21885
}

case ${1:-} in
  install) apt_install mosquitto mosquitto-clients openssl ;;
  start) start ;;
  restart)
    kill -TERM "$(cat "$data/broker.pid")"
    while running broker; do sleep 0.05; done
    start
    ;;
  kill) kill_server broker "${ports[@]}" ;;
  stop) kill_server broker "${ports[@]}"; rm -rf "$data" ;;
  certificate) cat "$data/certificate.pem" ;;
  *) fail "usage: server.sh install|start|restart|kill|stop|certificate" ;;
esac
