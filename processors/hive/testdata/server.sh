#!/usr/bin/env bash
# Usage: server.sh install|start|kill|stop|certificate|kdc ARGUMENT...
#
# Spark's Thrift server for the tests, on loopback, and a KDC. It needs a JDK 17 or 21, Python's venv and openssl.
#   install      gets Spark from the pyspark package, if it is missing
#   start        starts both, if they are not running
#   kill         ends Spark with SIGKILL and keeps its tables
#   stop         ends both and deletes their data
#   certificate  prints the path of Spark's self-signed certificate
#   kdc          passes its arguments to the KDC's script
#
# The user "mill" has the password "mill-secret". Spark is hive/localhost@MILL.TEST, and HTTP/localhost@MILL.TEST.
family=hive
here=$(dirname "$0")
. "$here/../../../internal/testserver/common.sh"

version=4.0.1
spark=$cache/pyspark-$version/pyspark
servers=( # port:transport:authentication:protection:TLS
  26100:binary:NOSASL:auth:false
  26101:binary:CUSTOM:auth:false
  26102:binary:CUSTOM:auth:true
  26103:binary:KERBEROS:auth:false
  26104:binary:KERBEROS:auth-int:false
  26105:binary:KERBEROS:auth-conf:false
  26106:http:CUSTOM
  26107:http:KERBEROS
)
ports=("${servers[@]%%:*}")

kdc() { KDC_PORT=26188 "$here/../../kerberos/testdata/server.sh" "$@"; }

install_spark() {
  kdc install
  [ -d "$spark/jars" ] && return
  type -P javac >/dev/null || apt_install default-jdk-headless
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
  python3 -m venv "$cache/pyspark-installer"
  "$cache/pyspark-installer/bin/pip" install -q --no-deps --no-compile --target "$cache/pyspark-$version" "pyspark==$version"
  rm -rf "$cache/pyspark-installer"
}

configure() {
  make_certificate
  openssl pkcs12 -export -in "$data/certificate.pem" -inkey "$data/key.pem" -passout pass:throwaway -out "$data/keystore.p12"
  kdc keytab hive/localhost "$data/spark.keytab"
  kdc keytab HTTP/localhost "$data/spark.keytab"
  javac -proc:none -cp "$spark/jars/*" -d "$data/classes" "$here/Servers.java"
  printf '%s\n' rootLogger.level=warn rootLogger.appenderRef.out.ref=out appender.out.type=Console appender.out.name=out \
    >"$data/classes/log4j2.properties"
  echo '<configuration><property><name>hadoop.security.authentication</name><value>kerberos</value></property>
    <property><name>yarn.resourcemanager.principal</name><value>hive/localhost@MILL.TEST</value></property></configuration>' \
    >"$data/classes/core-site.xml"
  cat >"$data/spark.properties" <<SETTINGS
spark.master=local[1]
spark.driver.host=127.0.0.1
spark.ui.enabled=false
spark.local.dir=$data/scratch
spark.kerberos.principal=hive/localhost@MILL.TEST
spark.kerberos.keytab=$data/spark.keytab
spark.sql.warehouse.dir=$data/warehouse
spark.sql.shuffle.partitions=1
spark.sql.session.timeZone=Asia/Kolkata
spark.sql.thriftServer.incrementalCollect=true
spark.hadoop.javax.jdo.option.ConnectionURL=jdbc:derby:$data/metastore;create=true
spark.hadoop.hive.exec.scratchdir=$data/scratch/hive
spark.hadoop.hive.server2.enable.doAs=false
spark.hadoop.hive.server2.logging.operation.enabled=false
spark.hadoop.hive.server2.thrift.bind.host=127.0.0.1
spark.hadoop.hive.server2.custom.authentication.class=Servers
spark.hadoop.hive.server2.keystore.path=$data/keystore.p12
spark.hadoop.hive.server2.keystore.password=throwaway
spark.hadoop.hive.server2.authentication.kerberos.principal=hive/localhost@MILL.TEST
spark.hadoop.hive.server2.authentication.kerberos.keytab=$data/spark.keytab
spark.hadoop.hive.server2.authentication.spnego.principal=HTTP/localhost@MILL.TEST
spark.hadoop.hive.server2.authentication.spnego.keytab=$data/spark.keytab
SETTINGS
}

start_spark() {
  kdc start
  [ -f "$data/spark.properties" ] || configure
  local realm options
  realm=$(kdc directory)/krb5.conf
  options="-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Djava.security.krb5.conf=$realm -Dderby.system.home=$data -Dkeytab=$data/spark.keytab"
  options+=" -Dhive.server2.custom.authentication.class=Servers"
  start_server spark "${ports[0]}" env SPARK_HOME="$spark" SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=localhost KRB5_CONFIG="$realm" \
    "$spark/bin/spark-submit" --properties-file "$data/spark.properties" --driver-memory 1500m --driver-class-path "$data/classes" \
    --driver-java-options "$options" --class Servers spark-internal "${servers[@]}"
  for port in "${ports[@]}"; do wait_until spark listening "$port"; done
}

case ${1:-} in
  install) install_spark ;;
  start) start_spark ;;
  kill) kill_server spark "${ports[@]}" ;;
  stop) kill_server spark "${ports[@]}"; kdc stop; rm -rf "$data" ;;
  certificate) echo "$data/certificate.pem" ;;
  kdc) kdc "${@:2}" ;;
  *) fail "usage: server.sh install|start|kill|stop|certificate|kdc ARGUMENT..." ;;
esac
