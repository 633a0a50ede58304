#!/usr/bin/env bash
# `probe.sh leader` and `probe.sh settled`, which `rollcall probe-server` runs for assist.
# shellcheck source=examples/redis/common.sh
source /recipe/common.sh

most_lag_bytes=1048576
replication=$(redis info replication)
role=$(info role <<<"$replication")

# A primary that has been replaced still calls itself one for a while, so the Sentinels must agree.
leader() { [[ $role == master ]] && has_majority "$self"; }

has_caught_up() {
  local theirs
  [[ $(info master_link_status <<<"$replication") == up ]] || return
  theirs=$(ask "$(info master_host <<<"$replication")" 6379 info replication | info master_repl_offset)
  [[ $theirs ]] && ((theirs - $(redis info replication | info slave_repl_offset) <= most_lag_bytes))
}

# Prints `good` if this Sentinel has heard from this pod's servers in the last 3 s, `bad` if it has not, and nothing if
# it is down.
opinion_of() {
  local expected=1
  if is_voter && [[ $1 != "$self" ]]; then expected=2; fi
  printf 'sentinel %s redis\n' master replicas sentinels | sentinel "$1" | awk -v self="$self" -v expected=$expected '
    previous == "ip" { host = $0 }
    previous == "flags" { is_up = /^(master|slave|sentinel)$/ }
    previous == "last-ok-ping-reply" && host == self && is_up && $0 < 3000 { healthy++ }
    { previous = $0 }
    END { if (NR) print (healthy >= expected ? "good" : "bad") }'
}

# A Sentinel can take many seconds to find a replaced pod. Until then that pod can neither vote nor be promoted.
sentinels_see_this_pod() {
  local opinions
  # Before this, the replies that a Sentinel remembers may be from the pod that this one replaced.
  (($(redis info server | info uptime_in_seconds) > 3)) || return
  opinions=$(
    for voter in "${voters[@]}"; do opinion_of "$voter" & done
    wait
  )
  [[ $opinions == good*good && $opinions != *bad* ]]
}

settled() { { leader || has_caught_up; } && sentinels_see_this_pod; }

case $1 in
leader) leader ;;
settled) settled ;;
*) exit 2 ;;
esac
