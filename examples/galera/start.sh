#!/usr/bin/env bash
# Starts one Galera node. DNS says where the peers are, but never who may found the cluster: that is the pod named in the
# file `bootstrap`, the first time, and afterwards the node that Galera itself marks as the last to have left.
set -euo pipefail
data=${DATA:-/data}/mysql
recipe=$(dirname "$0")

# Only the first start waits for all three. Later, one Pending pod must not keep the other two from their quorum.
cluster=$("${ROLLCALL:-/tools/rollcall}" peers galera-peers --replicas 3 --format galera --wait-self \
  --min 3 --bootstrapped-if "$data/grastate.dat")

founding=()
if [[ ! -e $data/grastate.dat ]]; then
  [[ -d $data/mysql ]] || mariadb-install-db --no-defaults --datadir="$data" --skip-test-db
  [[ $(cat "$recipe/bootstrap") != "$HOSTNAME" ]] || founding=(--wsrep-new-cluster)
elif grep -q '^safe_to_bootstrap: 1' "$data/grastate.dat"; then
  founding=(--wsrep-new-cluster)
fi

exec mariadbd --no-defaults --datadir="$data" --socket="$data/../mysql.sock" --bind-address="$POD_IP" \
  --binlog-format=ROW --innodb-autoinc-lock-mode=2 \
  --wsrep-on=ON --wsrep-provider=/usr/lib/galera/libgalera_smm.so --wsrep-sst-method=rsync \
  --wsrep-cluster-address="$cluster" --wsrep-node-name="$HOSTNAME" --wsrep-node-address="$POD_IP" \
  --wsrep-provider-options="gmcast.listen_addr=tcp://$POD_IP:4567;pc.wait_prim_timeout=PT10M" "${founding[@]}" "$@"
