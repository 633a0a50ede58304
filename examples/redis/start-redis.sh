#!/usr/bin/env bash
# Starts Redis as the primary or as a replica, as the Sentinels say. It waits rather than guess, because replicas copy
# whatever a primary has, even if that is nothing.
# shellcheck source=examples/redis/common.sh
source /recipe/common.sh

# Prints the primary, or nothing if it is not known yet.
find_primary() {
  local voter reply views=() empty=0
  for voter in "${voters[@]}"; do
    reply=$(sentinel "$voter" sentinel master redis)
    case $reply in
    name*) views+=("$(field config-epoch <<<"$reply") $(field ip <<<"$reply")") ;;
    *"No such master"*) empty=$((empty + 1)) ;;
    esac
  done
  if ((empty == 3)); then
    # No Sentinel has ever had a primary, so this is a new cluster.
    if [[ $self == "${voters[0]}" ]]; then mkdir -p /data/appendonlydir && echo "$self"; fi
  elif ((${#views[@]} >= 2 || ${#views[@]} + empty == 3)); then
    # Each failover raises the epoch, so the highest is the latest.
    printf '%s\n' "${views[@]}" | sort -n | tail -n 1 | cut -d ' ' -f 2
  fi
}

# Makes this pod's Sentinel monitor the primary, unless it monitors one already. Fails if it cannot yet.
introduce_sentinel() {
  if ! is_voter || [[ $(primary_named_by 127.0.0.1) ]]; then return; fi
  {
    echo "sentinel monitor redis $1 6379 2"
    echo "sentinel set redis ${monitor_settings[*]}"
  } | sentinel 127.0.0.1 >/dev/null
  [[ $(primary_named_by 127.0.0.1) ]]
}

while true; do
  primary=$(find_primary)
  if [[ ! $primary ]] || ! introduce_sentinel "$primary"; then
    echo "Waiting for the Sentinels to name a primary."
  elif [[ $primary == "$self" && ! -d /data/appendonlydir ]]; then
    echo "This pod was the primary and has lost its data. Waiting for the Sentinels to promote a replica."
  else
    break
  fi
  sleep 1
done

{
  cat /recipe/redis.conf
  printf '%s\n' "requirepass $password" "masterauth $password" "replica-announce-ip $self"
  [[ $primary == "$self" ]] || echo "replicaof $primary 6379"
} >/data/redis.conf
exec redis-server /data/redis.conf
