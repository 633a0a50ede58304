#!/usr/bin/env bash
# Redis's preStop hook. If this pod is the primary, it pauses writes, and has a replica that holds them all promoted.
# shellcheck source=examples/redis/common.sh
source /recipe/common.sh

# within SECONDS COMMAND...: repeats the command until it succeeds, or until the time is up.
within() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < deadline)) || return
    sleep 0.1
  done
}

has_replica() { [[ $(redis info replication) == *role:master*state=online* ]]; }

# Whether every replica that the Sentinel might promote has reached this offset. The Sentinel's own figures can be
# 10 s old, so the replicas are asked.
candidates_have_reached() {
  local host offset candidates
  candidates=$(sentinel "$chooser" sentinel replicas redis |
    awk 'previous == "ip" { host = $0 } previous == "flags" && $0 == "slave" { print host } { previous = $0 }')
  for host in $candidates; do
    offset=$(ask "$host" 6379 info replication | info slave_repl_offset)
    ((${offset:--1} >= $1)) || return
  done
  [[ $candidates ]]
}

has_successor() { successor=$(grep -vxF -m1 "$self" < <(votes)) && has_majority "$successor"; }

has_replica || exit 0
# A scale-down can stop several pods at once. This lets the replicas among them leave, so that none is promoted.
sleep 2
has_replica || exit 0
for chooser in "${voters[@]}"; do
  [[ $(primary_named_by "$chooser") != "$self" ]] || break
done
within 10 candidates_have_reached 0 || true

redis client pause 60000 write
# If a replica lags, the Sentinels are left to fail over by themselves. They take a paused primary for dead after 5 s,
# and then promote the replica that has the most.
if within 3 candidates_have_reached "$(redis info replication | info master_repl_offset)"; then
  sentinel "$chooser" sentinel failover redis
fi
within 30 has_successor

# Clients are disconnected, so that they connect again through the Service.
printf '%s\n' "replicaof $successor 6379" "client kill type normal" | redis
