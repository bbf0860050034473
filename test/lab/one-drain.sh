#!/usr/bin/env bash
# Shows on a new lab that two minors, containerd 2 and an OS update with its reboot take one drain, across a kill -9.
# Takes the options of `lab up`.
# shellcheck source=trial.sh
source "$(dirname "$0")/trial.sh"
nodes() { $lab run kubectl get nodes --no-headers -o "custom-columns=:.metadata.name,:$1"; }

$lab up --version 1.32.3 "$@"
nodes .status.nodeInfo.containerRuntimeVersion | grep -v 'containerd://1\.7\.' && fail "the lab does not begin with containerd 1.7"

# The first command dies once w1 has its new runtime, and the same one goes on.
cat >"$work/twice.sh" <<'SH'
events=$1
shift
"$@" >"$events" &
until grep '"step-finished"' "$events" | grep '"host":"w1"' | grep -q "$KILL_AFTER"; do
  kill -0 $! || exit 1
  sleep 0.1
done
kill -9 $!
wait $!
echo "killed with $?"
exec "$@" >>"$events"
SH
KILL_AFTER='"step":"upgrade_containerd"' $lab probe --no-drops sh "$work/twice.sh" "$work/events" \
  node dist/cli/main.js upgrade -i "$($lab inventory)" --to 1.34.3 --with containerd --with os-patch --yes --json --output-dir "$work"
$lab verify 1.34.3

nodes .status.nodeInfo.containerRuntimeVersion | grep -v 'containerd://2\.' && fail "containerd is not at 2 everywhere"
for host in $(nodes .metadata.name | cut -d ' ' -f 1); do
  count() { grep "\"host\":\"$host\"" "$work/events" | grep '"step-finished"' | grep "\"step\":\"$1\"" | grep -c "${2-}" || true; }
  counts="$(count cordon '"changed"') $(count uncordon) $(count reboot '"changed"') $(count restart_kubelet) $(count kubeadm_upgrade)"
  echo "$host: cordons, uncordons, reboots, kubelet restarts and kubeadm runs: $counts"
  [[ $counts == "1 1 1 1 2" ]] || fail "$host was not taken out just once"
  $lab exec "$host" test ! -e /run/reboot-required || fail "$host still asks for a reboot"
done
grep -o 'Removed /etc/kubernetes/tmp[^"]*' "$work/events" || fail "no older copy of etcd's data was removed"
[[ $($lab exec cp1 sh -c 'ls -d /etc/kubernetes/tmp/kubeadm-backup-etcd-*/*' | wc -l) == 1 ]] || fail "cp1 does not have one copy of etcd's data"
echo ok
