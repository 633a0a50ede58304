#!/usr/bin/env bash
# The preStop hook. Patroni hands over when it gets SIGTERM, but only a synchronous standby may take over. So the
# primary waits here until it has one that is staying.
set -uo pipefail

patroni() { curl --silent --fail --max-time 2 "http://127.0.0.1:8008/$1"; }

patroni primary >/dev/null || exit 0
# A scale-down can stop several pods at once. This gives the replicas among them time to tag themselves `nosync`.
sleep 3
while ((SECONDS < 30)); do
  # It also stops waiting if every replica is leaving.
  patroni cluster | jq --exit-status '
    [.members[] | select(.role != "leader" and .state != "stopped" and (.tags.nosync | not))]
    | length == 0 or any(.role == "sync_standby")' && exit
  sleep 0.5
done
exit 1
