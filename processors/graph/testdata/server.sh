#!/usr/bin/env bash
# Usage: server.sh install|start|kill|stop|certificate-file
#
# A throwaway Neo4j for the tests, on loopback. It needs a JDK 17 or later, Maven and openssl.
# Port 27687 speaks Bolt, both plain and over TLS, to the user "neo4j" with the password "mill-secret".
# kill keeps the data and stop deletes it.
family=graph
here=$(cd "$(dirname "$0")" && pwd)
. "$here/../../../internal/testserver/common.sh"

version=5.26.30
jars=$cache/neo4j-$version
port=27687

start() {
  make_certificate
  running neo4j || rm -f "$data/ready"
  cat >"$data/neo4j.conf" <<SETTINGS
server.bolt.enabled=true
server.bolt.listen_address=127.0.0.1:$port
server.bolt.advertised_address=127.0.0.1:$port
server.bolt.tls_level=OPTIONAL
dbms.ssl.policy.bolt.enabled=true
dbms.ssl.policy.bolt.base_directory=$data
dbms.ssl.policy.bolt.private_key=key.pem
dbms.ssl.policy.bolt.public_certificate=certificate.pem
dbms.security.auth_enabled=true
dbms.usage_report.enabled=false
server.memory.pagecache.size=64m
db.tx_log.preallocate=false
SETTINGS
  start_server neo4j $port java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp "$jars/lib/*" "$here/Server.java" "$data"
  wait_until neo4j test -f "$data/ready"
}

case ${1:-} in
  install) maven_install "$jars" org.neo4j:neo4j:$version ;;
  start) start ;;
  kill) kill_server neo4j $port ;;
  stop) kill_server neo4j $port; rm -rf "$data" ;;
  certificate-file) echo "$data/certificate.pem" ;;
  *) fail "usage: server.sh install|start|kill|stop|certificate-file" ;;
esac
