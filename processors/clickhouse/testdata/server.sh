#!/usr/bin/env bash
# Usage: server.sh install|start|kill|stop|certificate
#
# Two throwaway servers for the tests, on loopback. Both know the user "mill" with the password "mill-secret".
#   28123  a current ClickHouse engine, from its makers' package chdb, behind the HTTP of front.py
#   28124  Debian's clickhouse-server, which is old but has the real HTTP interface; 28443 is its HTTPS
family=clickhouse
. "$(dirname "$0")/../../../internal/testserver/common.sh"
chdb_version=26.9.0
chdb=$cache/chdb-$chdb_version

install() {
  apt_install clickhouse-server python3-venv
  compgen -G "$chdb/lib/*/site-packages/chdb" >/dev/null && return
  python3 -m venv "$chdb"
  "$chdb/bin/pip" install -q --no-deps "chdb-core==$chdb_version"
}

configure() {
  make_certificate
  cat >"$data/config.xml" <<XML
<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host><http_port>28124</http_port><https_port>28443</https_port>
  <openSSL><server>
    <certificateFile>$data/certificate.pem</certificateFile><privateKeyFile>$data/key.pem</privateKeyFile>
    <verificationMode>none</verificationMode>
  </server></openSSL>
  <path>$data/old/</path><mark_cache_size>5368709120</mark_cache_size><timezone>UTC</timezone>
  <profiles><default/></profiles><quotas><default/></quotas>
  <users><mill>
    <password>mill-secret</password><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>
  </mill></users>
</yandex>
XML
}

case ${1:-} in
install) install ;;
start)
  install
  configure
  start_server old 28124 clickhouse-server --config-file="$data/config.xml"
  start_server current 28123 env TZ=Asia/Tokyo "$chdb/bin/python" "$(dirname "$0")/front.py" 28123 "$data/current"
  ;;
kill | stop)
  kill_server old 28124
  kill_server current 28123
  [ "$1" = kill ] || rm -rf "$data"
  ;;
certificate) echo "$data/certificate.pem" ;;
*) fail "usage: server.sh install|start|kill|stop|certificate" ;;
esac
