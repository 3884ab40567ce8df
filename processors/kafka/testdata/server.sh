#!/usr/bin/env bash
# Usage: server.sh install|start|kill|stop|certificate|kerberos|start-second|kill-second
#
# A throwaway Kafka broker for the tests, on loopback, with a KDC of its own. It needs Java 17, Maven and openssl.
#   install      gets the broker's jars with Maven, and the KDC, if they are missing
#   start        starts the broker, if it is not running
#   kill         ends it with SIGKILL and keeps its data
#   stop         ends it and deletes its data
#   certificate  prints its self-signed certificate
#   kerberos     prints where krb5.conf and mill.keytab are
#   start-second, kill-second  do the same for a second broker of the cluster, on port 29095
#
# Port 29092 is plain. Port 29094 has TLS and signs in the user "mill" by Kerberos or, with the password "mill-secret",
# by PLAIN or SCRAM; or anyone with an unsigned OAuth token. Topics are not made on demand.
family=kafka
. "$(dirname "$0")/../../../internal/testserver/common.sh"

version=4.1.0
jars=$cache/kafka-$version
java=(nice java -Xmx384m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$jars/lib/*")

kdc() { KDC_PORT=29088 "$(dirname "$0")/../../kerberos/testdata/server.sh" "$@"; }

format_storage() { "${java[@]}" kafka.tools.StorageTool format --cluster-id bWlsbHJhY2Uta2Fma2EtMQ --config "$@" >/dev/null; }

format() {
  make_certificate
  kdc keytab kafka/127.0.0.1 "$data/kafka.keytab"
  cat "$data/key.pem" "$data/certificate.pem" >"$data/keystore.pem"
  local security=org.apache.kafka.common.security
  cat >"$data/server.properties" <<SETTINGS
process.roles=broker,controller
node.id=1
log.dirs=$data/logs
controller.quorum.voters=1@127.0.0.1:29093
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:29092,CONTROLLER://127.0.0.1:29093,SASL_SSL://127.0.0.1:29094
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location=$data/keystore.pem
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER,GSSAPI
sasl.kerberos.service.name=kafka
listener.name.sasl_ssl.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true keyTab="$data/kafka.keytab" principal="kafka/127.0.0.1@MILL.TEST";
listener.name.sasl_ssl.plain.sasl.jaas.config=$security.plain.PlainLoginModule required user_mill="mill-secret";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=$security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=$security.scram.ScramLoginModule required;
listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=$security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.min.session.timeout.ms=1000
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
log.cleaner.dedupe.buffer.size=2097152
SETTINGS
  format_storage "$data/server.properties" \
    --add-scram 'SCRAM-SHA-256=[name=mill,password=mill-secret]' --add-scram 'SCRAM-SHA-512=[name=mill,password=mill-secret]'
}

format_second() {
  cat >"$data/second.properties" <<SETTINGS
process.roles=broker
node.id=2
log.dirs=$data/second
listeners=PLAINTEXT://127.0.0.1:29095
$(grep -E '^(controller|auto|offsets|transaction|group|broker|log\.cleaner|listener\.security)\.' "$data/server.properties")
SETTINGS
  format_storage "$data/second.properties"
}

case ${1:-} in
  install)
    maven_install "$jars" "org.apache.kafka:kafka_2.13:$version" org.slf4j:slf4j-simple:1.7.36
    kdc install
    ;;
  start)
    kdc start
    [ -f "$data/logs/meta.properties" ] || format
    start_server broker 29092 "${java[@]}" "-Djava.security.krb5.conf=$(kdc directory)/krb5.conf" kafka.Kafka "$data/server.properties"
    wait_until broker listening 29094
    ;;
  kill) kill_server broker 29092 29093 ;;
  start-second)
    [ -f "$data/second/meta.properties" ] || format_second
    start_server second 29095 "${java[@]}" kafka.Kafka "$data/second.properties"
    ;;
  kill-second) kill_server second 29095 ;;
  stop) kill_server second 29095; kill_server broker 29092 29093; kdc stop; rm -rf "$data" ;;
  certificate) cat "$data/certificate.pem" ;;
  kerberos) kdc directory ;;
  *) fail "usage: server.sh install|start|kill|stop|certificate|kerberos|start-second|kill-second" ;;
esac
