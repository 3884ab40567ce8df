# Functions for a family's testdata/server.sh, which begins:
#   family=kafka
#   . "$(dirname "$0")/../../../internal/testserver/common.sh"
# $cache holds what was installed. $data holds the servers' files, and each server's NAME.pid and NAME.log.
# shellcheck shell=bash
set -euo pipefail

cache=${XDG_CACHE_HOME:-$HOME/.cache}/millrace
data=${TMPDIR:-/tmp}/millrace-${family:?}-$(id -u)
PATH=$PATH:/usr/sbin

fail() { echo "server.sh: $*" >&2; exit 1; }
is_root() { [ "$(id -u)" = 0 ]; }
listening() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# apt_install PACKAGE... installs those of Debian's packages that are missing.
apt_install() {
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} = 0 ] && return
  type -P apt-get >/dev/null || fail "install ${missing[*]}"
  is_root || apt=(sudo -n "${apt[@]}")
  { "${apt[@]}" update && "${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null; } || fail "could not install ${missing[*]}"
}

# conda_install DIRECTORY PACKAGE... puts conda-forge's programs in DIRECTORY/bin, unless they are there.
conda_install() {
  local directory=$1
  shift
  [ -f "$directory/.installed" ] && return
  type -P micromamba >/dev/null || fail "install micromamba, which gets $*"
  rm -rf "$directory"
  micromamba create -q -y -p "$directory" -c conda-forge "$@" >/dev/null
  touch "$directory/.installed"
}

# maven_install DIRECTORY GROUP:ARTIFACT:VERSION... puts jars and all they need in DIRECTORY/lib, unless they are there.
maven_install() {
  local directory=$1 jar group artifact version dependencies=
  shift
  [ -d "$directory/lib" ] && return
  type -P java mvn >/dev/null || fail "install Java 17 or later, and Maven"
  for jar; do
    IFS=: read -r group artifact version <<<"$jar"
    dependencies+="<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>$version</version></dependency>"
  done
  mkdir -p "$directory"
  echo "<project><modelVersion>4.0.0</modelVersion><groupId>millrace</groupId><artifactId>$family</artifactId>
    <version>1</version><dependencies>$dependencies</dependencies></project>" >"$directory/pom.xml"
  mvn -q -B -f "$directory/pom.xml" dependency:copy-dependencies -DoutputDirectory="$directory/partial"
  mv "$directory/partial" "$directory/lib"
}

# make_certificate writes $data/key.pem and the self-signed $data/certificate.pem, for 127.0.0.1 but not for localhost.
make_certificate() {
  mkdir -p "$data"
  [ -f "$data/certificate.pem" ] || openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 30 \
    -subj "/CN=$family" -addext subjectAltName=IP:127.0.0.1 -keyout "$data/key.pem" -out "$data/certificate.pem" 2>/dev/null
}

# running NAME checks that the process leads its own session, so that a reused number is not taken for it.
running() {
  local pid session state
  pid=$(cat "$data/$1.pid" 2>/dev/null) && read -r session state < <(ps -o sid=,stat= -p "$pid") &&
    [ "$session" = "$pid" ] && [[ $state != Z* ]]
}

# start_server NAME PORT COMMAND... starts a command that stays in the foreground, unless it runs, and waits for its port.
start_server() {
  local name=$1 port=$2
  shift 2
  if ! running "$name"; then
    listening "$port" && fail "port $port is taken"
    mkdir -p "$data"
    setsid "$@" </dev/null >>"$data/$name.log" 2>&1 &
    echo $! >"$data/$name.pid"
    disown
  fi
  wait_until "$name" listening "$port"
}

# wait_until NAME COMMAND... repeats a command until it succeeds, for three minutes or until the server has ended.
wait_until() {
  local name=$1 deadline=$((SECONDS + 180))
  shift
  until "$@"; do
    sleep 0.1
    if ! kill -0 "$(cat "$data/$name.pid")" 2>/dev/null || ((SECONDS > deadline)); then
      tail -20 "$data/$name.log" >&2
      fail "$name did not start"
    fi
  done
}

# kill_server NAME [PORT...] sends SIGKILL to a server's process group, keeps its data, and waits until the ports are free.
kill_server() {
  local name=$1 port
  shift
  running "$name" || return 0
  kill -KILL -- "-$(cat "$data/$name.pid")"
  while running "$name"; do sleep 0.05; done
  rm "$data/$name.pid"
  for port; do while listening "$port"; do sleep 0.05; done; done
}
