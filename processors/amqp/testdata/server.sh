#!/usr/bin/env bash
# Usage: server.sh install|start|kill|stop|certificate|client|key
#
# A throwaway RabbitMQ for the tests, on loopback. kill keeps its data.
#
# Port 25673 is plain and 25671 has TLS. The user "mill" has the password "mill-secret". The user "amqp" signs in with
# the certificate that client prints, and its key. A message may have 20 MB.
family=amqp
. "$(dirname "$0")/../../../internal/testserver/common.sh"

ports=(25673 25671 25674)

start() {
  make_certificate
  echo '[rabbitmq_auth_mechanism_ssl].' >"$data/plugins"
  cat >"$data/definitions.json" <<DEFINITIONS
{"vhosts": [{"name": "/"}],
 "users": [{"name": "mill", "password": "mill-secret", "tags": ""}, {"name": "amqp", "password_hash": "", "tags": ""}],
 "permissions": [{"user": "mill", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"},
                 {"user": "amqp", "vhost": "/", "configure": "", "write": ".*", "read": ".*"}]}
DEFINITIONS
  if [ ! -f "$data/client.pem" ]; then
    local key=(-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 30)
    openssl req -x509 "${key[@]}" -subj /CN=authority -keyout "$data/authority.key" -out "$data/authority.pem" 2>/dev/null
    openssl req -x509 "${key[@]}" -subj /CN=amqp -CA "$data/authority.pem" -CAkey "$data/authority.key" \
      -addext basicConstraints=CA:false -keyout "$data/client.key" -out "$data/client.pem" 2>/dev/null
  fi
  cat >"$data/rabbitmq.conf" <<SETTINGS
listeners.tcp.default = 127.0.0.1:25673
listeners.ssl.default = 127.0.0.1:25671
ssl_options.certfile = $data/certificate.pem
ssl_options.keyfile = $data/key.pem
ssl_options.cacertfile = $data/authority.pem
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = false
ssl_cert_login_from = common_name
auth_mechanisms.1 = PLAIN
auth_mechanisms.2 = EXTERNAL
distribution.listener.interface = 127.0.0.1
load_definitions = $data/definitions.json
max_message_size = 20000000
SETTINGS
  export HOME=$data ERL_EPMD_PORT=25675 ERL_EPMD_ADDRESS=127.0.0.1
  export RABBITMQ_NODENAME=millrace@localhost RABBITMQ_DIST_PORT=25674 RABBITMQ_CONFIG_FILE=$data/rabbitmq.conf
  export RABBITMQ_CONF_ENV_FILE=$data/none RABBITMQ_ENABLED_PLUGINS_FILE=$data/plugins RABBITMQ_MNESIA_BASE=$data/store
  export RABBITMQ_LOG_BASE=$data RABBITMQ_LOGS=- RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+S 1 +sbwt none +sbwtdcpu none +sbwtdio none'
  export ERL_FLAGS='-kernel inet_dist_use_interface {127,0,0,1}'
  start_server names 25675 epmd -port 25675 -address 127.0.0.1
  start_server broker 25673 /usr/lib/rabbitmq/bin/rabbitmq-server
  wait_until broker listening 25671
}

case ${1:-} in
  install) apt_install rabbitmq-server openssl ;;
  start) start ;;
  kill) kill_server broker "${ports[@]}" ;;
  stop) kill_server broker "${ports[@]}"; kill_server names 25675; rm -rf "$data" ;;
  certificate) cat "$data/certificate.pem" ;;
  client) cat "$data/client.pem" ;;
  key) cat "$data/client.key" ;;
  *) fail "usage: server.sh install|start|kill|stop|certificate|client|key" ;;
esac
