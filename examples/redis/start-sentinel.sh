#!/usr/bin/env bash
# Starts Sentinel with what it remembers. If it remembers nothing, start-redis.sh tells it what to monitor.
# shellcheck source=examples/redis/common.sh
source /recipe/common.sh

if ! is_voter; then
  sleep infinity &
  wait
fi

touch /data/sentinel.conf
{
  printf '%s\n' "dir /data" "requirepass $password" "sentinel resolve-hostnames yes" "sentinel announce-hostnames yes"
  echo "sentinel announce-ip $self"
  # With a stable ID, a Sentinel that has lost its volume is not counted as one more voter.
  echo "sentinel myid $(sha1sum <<<"$self" | cut -c 1-40)"
  if grep '^sentinel monitor ' /data/sentinel.conf; then
    grep -E '^sentinel (known-[a-z]+|[a-z]+-epoch) ' /data/sentinel.conf
    printf '%s\n' "${monitor_settings[@]}" | sed -E 's/^([^ ]+)/sentinel \1 redis/'
  fi
} >/data/sentinel.conf.new
sync /data/sentinel.conf.new
mv /data/sentinel.conf.new /data/sentinel.conf
exec redis-server /data/sentinel.conf --sentinel
