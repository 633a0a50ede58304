#!/usr/bin/env bash
# container.sh ROOT HOSTNAME [SOURCE:TARGET]... -- COMMAND...
# Runs a command as user 999, in a root that has this machine's programs and the given mounts. The caller provides
# new mount, PID and UTS namespaces.
set -euo pipefail
root=$1
hostname "$2"
shift 2

mount -t tmpfs tmpfs "$root"
mkdir -p "$root"/{proc,tmp,run,var}
ln -s /run "$root/var/run"
cp -d /bin /sbin /lib /lib64 "$root" 2>/dev/null || true # These are links into /usr, and not every machine has all.
mount -t proc proc "$root/proc"
attach() {
  mkdir -p "$(dirname "$root$2")"
  if [[ -d $1 ]]; then mkdir -p "$root$2"; elif [[ ! -e $root$2 ]]; then touch "$root$2"; fi
  mount --rbind "$1" "$root$2"
}
for folder in /usr /etc /dev; do attach $folder $folder; done
mount -t tmpfs tmpfs "$root/dev/shm"
while [[ $1 != -- ]]; do
  attach "${1%%:*}" "${1#*:}"
  shift
done
# A user namespace needs no real root, and makes the caller's files appear to be this user's.
exec unshare --map-user=999 --map-group=999 --root="$root" "${@:2}"
