#!/usr/bin/env bash
# Usage: server.sh install|start|kill|stop|directory
#
# A throwaway Dovecot for the tests, on loopback: POP3 on 26510 and with TLS on 26511, IMAP on 26512 and with TLS on 26513.
# Any user has the password 'mill "sécret"' or the token mill-token, and the Maildir mail/USER under the directory.
family=email
. "$(dirname "$0")/../../../internal/testserver/common.sh"

configure() {
  local user login
  user=$(id -un) login=$(id -un)
  if is_root; then user=dovecot login=dovenull; fi
  make_certificate
  mkdir -p "$data/mail"
  chmod 777 "$data/mail"
  cat >"$data/dovecot.conf" <<CONF
base_dir = $data/run
state_dir = $data/state
log_path = $data/dovecot.log
listen = 127.0.0.1
protocols = pop3 imap
default_internal_user = $user
default_internal_group = $(id -gn "$user")
default_login_user = $login
first_valid_uid = 1
ssl_cert = <$data/certificate.pem
ssl_key = <$data/key.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_location = maildir:$data/mail/%u
mail_fsync = never
passdb {
  driver = static
  mechanisms = xoauth2
  args = password=mill-token
}
passdb {
  driver = passwd-file
  args = username_format=anyone $data/passwords
}
userdb {
  driver = static
  args = uid=$user gid=$(id -gn "$user") home=$data/mail/%u allow_all_users=yes
}
service anvil {
  chroot =
  unix_listener anvil-auth-penalty {
    mode = 0
  }
}
CONF
  echo 'anyone:{PLAIN}mill "sécret"' >"$data/passwords"
  listeners pop3 26510
  listeners imap 26512
}

listeners() {
  printf 'service %s-login {\n chroot =\n inet_listener %s {\n  port = %d\n }\n inet_listener %ss {\n  port = %d\n }\n}\n' \
    "$1" "$1" "$2" "$1" $(($2 + 1)) >>"$data/dovecot.conf"
}

case ${1:-} in
  install) apt_install dovecot-pop3d dovecot-imapd openssl ;;
  start)
    running dovecot || { configure && rm -f "$data/run/master.pid"; }
    start_server dovecot 26513 dovecot -F -c "$data/dovecot.conf"
    ;;
  kill) kill_server dovecot 26510 26511 26512 26513 ;;
  stop)
    kill_server dovecot
    rm -rf "$data"
    ;;
  directory) echo "$data" ;;
  *) fail "usage: server.sh install|start|kill|stop|directory" ;;
esac
