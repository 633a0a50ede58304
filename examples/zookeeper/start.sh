#!/usr/bin/env bash
# Starts one ZooKeeper server. It waits only for its own name, and finds the others as they come.
# The list always has all three, so a server that has lost its volume has no quorum of its own.
set -euo pipefail
trap 'exit 143' TERM # PID 1 gets no signal that it has no handler for.
data=${DATA:-/data}
peers=("${ROLLCALL:-/tools/rollcall}" peers zookeeper-peers --replicas 3 --format zookeeper --wait-self)

# In the background, since a trap waits for a command in the foreground.
"${peers[@]}" --self-id --output "$data/myid" &
wait $!
{
  printf '%s\n' "dataDir=$data" tickTime=2000 initLimit=10 syncLimit=5
  # Assist asks the admin server who leads. It has no authentication, so the NetworkPolicy limits who reaches it.
  printf '%s\n' admin.serverPort=8080 "admin.serverAddress=$POD_IP"
  # Clients are served on this pod's address alone, so the lines lose their own client port.
  printf '%s\n' clientPort=2181 "clientPortAddress=$POD_IP"
  "${peers[@]}" | cut -d ';' -f 1
} >"$data/zoo.cfg"
exec zkServer.sh start-foreground "$data/zoo.cfg"
