#!/usr/bin/env bash
# Usage: server.sh install|start|kill|stop|rekey|directory
#
# A throwaway OpenSSH server for the tests, on loopback port 28022. Kill keeps its data; stop deletes them.
#   rekey      restarts it with new host keys
#   directory  prints where its files are: home/, host_*.pub, and the user's key, whose passphrase is "key-secret"
#
# It knows the user "mill" with the password "mill-secret". That account exists only in a file which nss_wrapper shows to
# this server, and the server never runs as root.
family=sftp
. "$(dirname "$0")/../../../internal/testserver/common.sh"

port=28022

start() {
  local uid gid as=() kind
  uid=$(id -u) gid=$(id -g)
  if is_root; then
    uid=65534 gid=65534 as=(setpriv --reuid 65534 --regid 65534 --clear-groups)
  fi
  mkdir -p "$data/home"
  [ -f "$data/key" ] || ssh-keygen -q -t ed25519 -N key-secret -C mill -f "$data/key"
  for kind in ed25519 ecdsa; do
    [ -f "$data/host_$kind" ] || ssh-keygen -q -t $kind -N '' -C host -f "$data/host_$kind"
  done
  echo "mill:$(openssl passwd -6 mill-secret):$uid:$gid::$data/home:/bin/sh" >"$data/passwd"
  echo "mill:x:$gid:" >"$data/group"
  cat >"$data/sshd_config" <<SETTINGS
ListenAddress 127.0.0.1:$port
HostKey $data/host_ed25519
HostKey $data/host_ecdsa
AuthorizedKeysFile $data/key.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication yes
DisableForwarding yes
Subsystem sftp internal-sftp
ForceCommand internal-sftp
SETTINGS
  chown "$uid:$gid" "$data/home" "$data"/host_*
  start_server sshd $port "${as[@]}" env LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_PASSWD="$data/passwd" NSS_WRAPPER_GROUP="$data/group" \
    /usr/sbin/sshd -D -e -f "$data/sshd_config"
}

descendants() {
  local child
  for child in $(ps -o pid= --ppid "$1"); do
    echo "$child"
    descendants "$child"
  done
}

# Each connection has a process group of its own.
kill_all() {
  running sshd || return 0
  local pid sessions
  pid=$(cat "$data/sshd.pid")
  kill -STOP "$pid"
  mapfile -t sessions < <(descendants "$pid")
  kill -KILL "${sessions[@]}" 2>/dev/null || true
  kill_server sshd $port
}

case ${1:-} in
  install) apt_install openssh-server libnss-wrapper openssl ;;
  start) start ;;
  kill) kill_all ;;
  stop) kill_all; rm -rf "$data" ;;
  rekey) kill_all; rm "$data"/host_*; start ;;
  directory) echo "$data" ;;
  *) fail "usage: server.sh install|start|kill|stop|rekey|directory" ;;
esac
