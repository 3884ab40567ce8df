#!/usr/bin/env bash
# Usage: server.sh install|start|stop|kill [postgres|mariadb|mysql]
#
# Throwaway servers that log their changes, on loopback: PostgreSQL on 25442, MariaDB on 23316 and MySQL on 23317.
# Without a name a command means all three. kill is a crash and keeps the data; stop deletes it.
# Each has the user "mill" with the password "mill", and syncs every commit. MySQL needs micromamba to install.
family=cdc
. "$(dirname "$0")/../../../internal/testserver/common.sh"

shared=$(dirname "$0")/../../../internal/testdb/servers.sh
mysql_home=$cache/mysql
declare -A ports=([postgres]=25442 [mariadb]=23316 [mysql]=23317)

as_postgres() { if is_root; then (cd / && runuser -u postgres -- "$@"); else "$@"; fi; }

start_postgres() {
  local cluster=$data/postgres
  if [ ! -d "$cluster/base" ]; then
    mkdir -p -m 700 "$cluster"
    if is_root; then chown postgres "$cluster"; fi
    echo mill >"$data/password"
    as_postgres "$(command -v initdb)" -D "$cluster" -U mill --pwfile="$data/password" -A scram-sha-256 -E UTF8 --locale=C.UTF-8 --no-sync >/dev/null
  fi
  as_postgres "$(command -v pg_ctl)" -D "$cluster" -s -w -l "$cluster/log" start -o "-h 127.0.0.1 -p ${ports[postgres]} -k '' \
    -c wal_level=logical -c jit=off -c timezone=NST3:30 -c datestyle=German -c max_wal_size=4GB" || fail "$(tail "$cluster/log")"
}

# run_mysqld NAME PROGRAM OPTION... starts either kind and waits for it.
run_mysqld() {
  local name=$1
  shift
  echo "create user if not exists mill@'%' identified by 'mill';
grant all on *.* to mill@'%' with grant option;" >"$data/init.sql"
  [ -f "$data/server.crt" ] || openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=localhost \
    -addext subjectAltName=DNS:localhost -keyout "$data/server.key" -out "$data/server.crt" 2>/dev/null
  rm -f "$data/$name.sock.lock" # It may name a killed server that nobody has reaped yet.
  setsid -f "$@" --socket="$data/$name.sock" --pid-file="$data/$name.pid" --bind-address=127.0.0.1 --port="${ports[$name]}" \
    --init-file="$data/init.sql" --ssl-cert="$data/server.crt" --ssl-key="$data/server.key" --skip-name-resolve \
    --log-bin=binlog --sync-binlog=1 --server-id=1 --default-time-zone=+05:45 --max-allowed-packet=64M >>"$data/$name.log" 2>&1 </dev/null
  for _ in $(seq 600); do
    mariadb --no-defaults --socket="$data/$name.sock" --connect-timeout=5 -u root -e 'select 1' 2>&1 | grep -Eq '^1$|denied|lugin' && return
    sleep 0.2
  done
  fail "$name did not start: $(tail "$data/$name.log")"
}

start_mariadb() {
  local server=(--no-defaults --basedir="$(dirname "$(command -v mariadbd)")/.." --datadir="$data/mariadb" --user="$(id -un)")
  [ -d "$data/mariadb/mysql" ] || mariadb-install-db "${server[@]}" --skip-test-db >"$data/mariadb.log" 2>&1 || fail "$(tail "$data/mariadb.log")"
  run_mysqld mariadb mariadbd "${server[@]}" --binlog-format=ROW
}

start_mysql() {
  local server=("$mysql_home/bin/mysqld" --no-defaults --datadir="$data/mysql" --user="$(id -un)")
  [ -d "$data/mysql/mysql" ] || "${server[@]}" --initialize-insecure >"$data/mysql.log" 2>&1 || fail "$(tail "$data/mysql.log")"
  run_mysqld mysql "${server[@]}" --mysqlx=OFF --performance-schema=OFF --gtid-mode=ON --enforce-gtid-consistency=ON
}

crash() {
  if [ "$1" = postgres ]; then
    as_postgres "$(command -v pg_ctl)" -D "$data/postgres" -s -m immediate stop
  else
    kill -KILL "$(cat "$data/$1.pid")"
  fi
  while listening "${ports[$1]}"; do sleep 0.1; done
}

case ${1:-} in
install)
  "$shared" install
  conda_install "$mysql_home" mysql-server
  ;;
start | stop | kill)
  [ -n "${POSTGRES_PORT:-}" ] || exec "$shared" with "$0" "$@"
  umask 022
  mkdir -p "$data"
  set +o pipefail
  for name in ${2:-postgres mariadb mysql}; do
    if [ "$1" = start ]; then
      listening "${ports[$name]}" || "start_$name"
    elif listening "${ports[$name]}"; then
      crash "$name"
    fi
    if [ "$1" = stop ]; then rm -rf "${data:?}/$name"; fi
  done
  ;;
*) fail "usage: $0 install|start|stop|kill [postgres|mariadb|mysql]" ;;
esac
