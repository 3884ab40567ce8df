#!/usr/bin/env bash
# Usage: [KDC_PORT=28088] server.sh install|start|kill|stop|directory|keytab PRINCIPAL FILE|admin QUERY
#
# A throwaway MIT KDC for the tests, on loopback, with the realm MILL.TEST. Each port has a KDC of its own.
#   install    gets Debian's packages, if they are missing
#   start      starts the KDC, if it is not running
#   kill       ends it with SIGKILL and keeps its principals
#   stop       ends it and deletes them
#   directory  prints where krb5.conf and mill.keytab are
#   keytab     adds a principal, such as kafka/localhost, and writes its keys to FILE
#   admin      runs a query of kadmin.local
#
# The user "mill" has the password "mill-secret", and the same keys in mill.keytab.
port=${KDC_PORT:-28088}
family=kdc-$port
. "$(dirname "$0")/../../../internal/testserver/common.sh"
export KRB5_CONFIG=$data/krb5.conf KRB5_KDC_PROFILE=$data/kdc.conf

admin() { kadmin.local -q "$1" >>"$data/log" 2>&1; }

create_realm() {
  mkdir -p "$data"
  cat >"$KRB5_CONFIG" <<SETTINGS
[libdefaults]
  default_realm = MILL.TEST
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  rdns = false
  udp_preference_limit = 1
[realms]
  MILL.TEST = {
    kdc = 127.0.0.1:$port
  }
SETTINGS
  cat >"$KRB5_KDC_PROFILE" <<SETTINGS
[kdcdefaults]
  kdc_listen = 127.0.0.1:$port
  kdc_tcp_listen = 127.0.0.1:$port
[realms]
  MILL.TEST = {
    database_name = $data/principals
    key_stash_file = $data/stash
    default_principal_flags = +preauth
  }
[logging]
  default = FILE:$data/log
SETTINGS
  kdb5_util create -s -P throwaway >>"$data/log" 2>&1
  admin "addprinc -pw mill-secret mill"
  admin "ktadd -norandkey -k $data/mill.keytab mill"
}

case ${1:-} in
  install) apt_install krb5-kdc krb5-admin-server krb5-user ;;
  start) [ -f "$data/mill.keytab" ] || create_realm; start_server kdc "$port" krb5kdc -n ;;
  kill) kill_server kdc "$port" ;;
  stop) kill_server kdc "$port"; rm -rf "$data" ;;
  directory) echo "$data" ;;
  keytab) admin "addprinc -randkey $2"; admin "ktadd -norandkey -k $3 $2"; [ -s "$3" ] ;;
  admin) admin "$2" ;;
  *) fail "usage: server.sh install|start|kill|stop|directory|keytab PRINCIPAL FILE|admin QUERY" ;;
esac
