#!/usr/bin/env bash
# Usage: server.sh install|start|kill|stop|certificate
#
# A throwaway SeaweedFS for the tests, on loopback. Kill keeps its data; stop deletes them.
# S3 is on port 28333, and with TLS on 28334. The key "mill" with the secret "mill-secret" may do anything, and "reader"
# with "reader-secret" may only read.
family=s3
. "$(dirname "$0")/../../../internal/testserver/common.sh"

home=$cache/seaweedfs

answers() { curl -fs -o /dev/null --noproxy '*' -X PUT --data-binary ready http://127.0.0.1:28888/ready; }

start() {
  make_certificate
  mkdir -p "$data/store"
  cat >"$data/users.json" <<USERS
{"identities": [
  {"name": "mill", "credentials": [{"accessKey": "mill", "secretKey": "mill-secret"}], "actions": ["Admin", "Read", "List", "Tagging", "Write"]},
  {"name": "reader", "credentials": [{"accessKey": "reader", "secretKey": "reader-secret"}], "actions": ["Read", "List"]}
]}
USERS
  # Each gRPC port is named, because the default of 10000 higher would be among the ephemeral ports.
  start_server weed 28333 "$home/bin/weed" -logtostderr server -dir "$data/store" -ip 127.0.0.1 -ip.bind 127.0.0.1 \
    -master.port 28331 -master.port.grpc 28341 -master.telemetry=false -master.volumeSizeLimitMB 1024 \
    -volume.port 28332 -volume.port.grpc 28342 -volume.max 1000 -volume.minFreeSpace 0 \
    -filer -filer.port 28888 -filer.port.grpc 28343 -filer.localSocket "$data/filer.sock" \
    -s3 -s3.ip.bind 127.0.0.1 -s3.port 28333 -s3.port.https 28334 -s3.port.grpc 28344 -s3.port.iceberg 0 -s3.localSocket "$data/s3.sock" \
    -s3.config "$data/users.json" -s3.cert.file "$data/certificate.pem" -s3.key.file "$data/key.pem"
  wait_until weed answers
}

case ${1:-} in
  install) apt_install curl openssl; conda_install "$home" seaweedfs=4.18 ;;
  start) start ;;
  kill) kill_server weed 28333 28331 ;;
  stop) kill_server weed 28333 28331; rm -rf "$data" ;;
  certificate) cat "$data/certificate.pem" ;;
  *) fail "usage: server.sh install|start|kill|stop|certificate" ;;
esac
