#!/usr/bin/env bash
# Usage: server.sh install|start|kill|stop
#
# A throwaway OpenSearch node for the tests, on loopback port 29200, without TLS, users or scripts. It needs Java 17 and Maven.
family=elasticsearch
. "$(dirname "$0")/../../../internal/testserver/common.sh"
version=2.19.1
jars=$cache/opensearch-$version

install() {
  maven_install "$jars" "org.opensearch:opensearch:$version" "org.opensearch.plugin:transport-netty4-client:$version" \
    org.apache.logging.log4j:log4j-core:2.21.0
}

ready() { curl -sf -o /dev/null "127.0.0.1:29200/_cluster/health?wait_for_status=yellow&timeout=5s"; }

case ${1:-} in
install) install ;;
start)
  install
  mkdir -p "$data/config"
  start_server node 29200 nice java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp "$jars/lib/*" "$(dirname "$0")/Server.java" 29200 "$data"
  wait_until node ready
  ;;
kill | stop)
  kill_server node 29200
  [ "$1" = kill ] || rm -rf "$data"
  ;;
*) fail "usage: server.sh install|start|kill|stop" ;;
esac
