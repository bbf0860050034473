#!/usr/bin/env bash
# Shows on a new lab that drains lose no work, and that a stuck worker is put off. It takes about a quarter of an hour.
set -euo pipefail
cd "$(dirname "$0")/../.."
lab=test/lab/lab
out=$(mktemp -d)
kuberoll=(env "XDG_STATE_HOME=$out" node dist/cli/main.js)
options=(-i "$($lab inventory)" --yes)

k() { $lab run kubectl "$@"; }

expect() {
  echo "$1: $2"
  [ "$2" = "$3" ] || { echo "expected: $3" >&2; exit 1; }
}

# Prints CoreDNS's ready replicas at each change, across the API's own reboot.
watch_coredns() {
  while [ ! -e "$out/done" ]; do
    k -n kube-system get deployment coredns --watch --request-timeout=20s -o 'jsonpath=ready={.status.readyReplicas}{"\n"}' \
      2>/dev/null || sleep 1
  done
}

reboot_loses_no_work() {
  k -n shop delete poddisruptionbudget web
  k -n shop patch service web -p '{"spec":{"type":"LoadBalancer"}}'
  k cordon cp1 w2 w3
  k -n shop delete pods -l app=web
  k -n kube-system delete pods -l k8s-app=kube-dns
  k -n shop create job report --image=registry.k8s.io/lab/web:1 -- sleep 240
  k -n shop rollout status deployment web
  k -n kube-system rollout status deployment coredns
  k uncordon cp1 w2 w3
  expect "nodes of the web service, CoreDNS and the Job" \
    "$(k get pods -A -l '!tier,k8s-app!=kube-proxy' -o 'jsonpath={.items[*].spec.nodeName}')" "w1 w1 w1 w1 w1"

  watch_coredns >"$out/coredns" &
  $lab probe --no-drops --balancer "${kuberoll[@]}" run reboot "${options[@]}" | tee "$out/reboot"
  touch "$out/done"
  wait
  expect "the drain waited for the Job" "$(grep -q 'is left to finish' "$out/reboot" && echo yes)" yes
  expect "the Job's pods" "$(k -n shop get job report -o 'jsonpath={.status.succeeded} succeeded,{.status.failed} failed')" \
    "1 succeeded, failed"
  expect "CoreDNS's fewest ready" "$(sort "$out/coredns" | head -1)" "ready=1"
}

stuck_worker_is_put_off() {
  local status=0 upgrade=("${kuberoll[@]}" upgrade --to 1.33.4 --accept budget-never-met --drain-timeout 40s "${options[@]}")
  k cordon w2 w3
  k -n shop create deployment held --image=registry.k8s.io/lab/web:1
  k -n shop rollout status deployment held
  k uncordon w2 w3
  k -n shop create poddisruptionbudget held --selector app=held --min-available 1

  $lab probe --no-drops "${upgrade[@]}" || status=$?
  expect "the exit code" "$status" 1
  expect "kubelets and cordons" "$(k get nodes -o 'jsonpath={range .items[*]}{.status.nodeInfo.kubeletVersion}{.spec.unschedulable} {end}')" \
    "v1.33.4 v1.32.3 v1.33.4 v1.33.4 "
  k -n shop patch poddisruptionbudget held -p '{"spec":{"minAvailable":0}}'
  $lab probe --no-drops "${upgrade[@]}"
  $lab verify 1.33.4
}

npm run build
trap 'touch "$out/done"; wait; rm -r "$out"; $lab down' EXIT
$lab up --workers 3
reboot_loses_no_work
stuck_worker_is_put_off
