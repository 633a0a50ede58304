# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts. redis-cli takes the password from REDISCLI_AUTH.
set -euo pipefail
trap 'exit 143' TERM # PID 1 gets no signal that it has no handler for.

# Every pod gets a new address when it is replaced, so Redis and Sentinel are only ever told full names.
domain=redis-peers.$NAMESPACE.svc.${CLUSTER_DOMAIN:-cluster.local}
self=$HOSTNAME.$domain
# Only the first three pods run a Sentinel. Sentinels never forget a voter, so if every pod ran one, a scale-down would
# leave them unable to form a majority.
voters=("redis-0.$domain" "redis-1.$domain" "redis-2.$domain")
# The password in hexadecimal escapes, which Redis reads correctly whatever characters it has.
password=\"$(printf %s "$REDISCLI_AUTH" | od -An -v -tx1 | tr -d '\n' | sed 's/ /\\x/g')\"
monitor_settings=("auth-pass $password" "down-after-milliseconds 5000" "failover-timeout 10000" "parallel-syncs 10")

is_voter() { [[ " ${voters[*]} " == *" $self "* ]]; }

# ask HOST PORT [COMMAND...]: prints the reply, or nothing. Without a command, it reads commands from standard input.
ask() { timeout --foreground 1 redis-cli -h "$1" -p "$2" "${@:3}" 2>/dev/null | tr -d '\r' || true; }
redis() { ask 127.0.0.1 6379 "$@"; }
sentinel() { ask "$1" 26379 "${@:2}"; }

# field NAME: prints that field's values from a Sentinel's reply, in which names and values alternate.
field() { awk -v name="$1" 'previous == name { print } { previous = $0 }'; }
# info NAME: prints that field of the reply to INFO.
info() { sed -n "s/^$1://p"; }

primary_named_by() { sentinel "$1" sentinel master redis | field ip; }

# Prints the primary that each Sentinel names, as the replies arrive.
votes() {
  for voter in "${voters[@]}"; do primary_named_by "$voter" & done
  wait
}

# has_majority HOST: whether two Sentinels name it as the primary. It does not wait for the third.
has_majority() { [[ $(grep -cxF -m2 "$1" < <(votes)) == 2 ]]; }
