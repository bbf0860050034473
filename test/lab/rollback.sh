#!/usr/bin/env bash
# Shows on new labs that an upgrade can be rolled back. Usage: rollback.sh [finished] [stopped] [unreadable]
# LAYOUT names the lab's layout.
# shellcheck source=trial.sh
source "$(dirname "$0")/trial.sh"

kubectl() { $lab run kubectl "$@"; }
kubelets() { kubectl get nodes -o 'jsonpath={.items[*].status.nodeInfo.kubeletVersion}'; }
up() { $lab up --layout "${LAYOUT:-apt}" "$@"; }

# kuberoll CODE ARGUMENT...: each from an admin account of its own, while no web request may fail.
kuberoll() {
  local code=0
  XDG_STATE_HOME=$(mktemp -d -p "$work") $lab probe --no-drops "${wrapper[@]}" node dist/cli/main.js "${@:2}" \
    -i "$($lab inventory)" --yes </dev/null 2>&1 | tee "$work/output" || code=$?
  [[ $code == "$1" ]] || fail "exit code $code"
  says '"web_failed": 0'
}
wrapper=()

# signalled SIGNAL PATTERNS CODE ARGUMENT...: the same, with a signal as soon as an event matches a line of PATTERNS.
# After each KILL the same command is run again.
signalled() {
  cat >"$work/signal.sh" <<'SH'
signal=$1 patterns=$2 events=$3
shift 3
while read -r pattern; do
  : >"$events"
  "$@" --json >"$events" </dev/null &
  until grep -qE "$pattern" "$events"; do
    kill -0 $! || exit 1
    sleep 0.1
  done
  kill "-$signal" $!
  wait $!
  code=$?
  echo "SIG$signal at $pattern: $code"
  [[ $signal == KILL && $code == 137 ]] || exit $code
done <<<"$patterns"
exec "$@"
SH
  local wrapper=(bash "$work/signal.sh" "$1" "$2" "$work/events")
  kuberoll "${@:3}"
}

finished() {
  up --control-planes 3 --version 1.32.3
  kuberoll 0 upgrade --to 1.33.4
  says "kuberoll rollback --to 1.32.3 --accept minor-downgrade"
  kubectl create configmap made-since --from-literal=kept=yes
  kubectl create deployment made-since --image registry.k8s.io/lab/web:1
  kubectl expose deployment made-since --port 80
  local address
  address=$(kubectl get service made-since -o 'jsonpath={.spec.clusterIP}')

  kuberoll 3 rollback
  says "minor-downgrade"
  kuberoll 0 rollback --accept minor-downgrade
  $lab verify 1.32.3
  [[ $(kubectl get configmap made-since -o 'jsonpath={.data.kept}') == yes ]] || fail "the ConfigMap is gone"
  kubectl rollout status deployment made-since --timeout 1m
  kubectl create service clusterip twin --tcp 80 --clusterip "$address" && fail "a Service's address was given out twice"
  $lab exec w1 grep -rq 'v1\.33' /etc/apt/sources.list.d /etc/yum.repos.d -s && fail "w1's repository is still 1.33's"
  kuberoll 0 rollback
  says "Nothing to do"

  kuberoll 0 upgrade --to 1.33.4
  $lab verify 1.33.4
}

stopped() {
  up --version 1.32.3
  signalled TERM '"step-started".*"host":"w1".*"restart_kubelet"' 130 upgrade --to 1.33.4
  [[ $(kubelets) == "v1.33.4 v1.33.4 v1.32.3" ]] || fail "the upgrade did not stop after w1"
  kuberoll 0 rollback --limit w1
  [[ $(kubelets) == "v1.33.4 v1.32.3 v1.32.3" ]] || fail "more or less than w1 went back"
  signalled TERM '"step-started".*"host":"w1".*"restart_kubelet"' 130 upgrade --to 1.33.4

  # It dies with a kubelet's package installed, with the API away, and with the API server's manifest just written.
  signalled KILL '"step-started".*"host":"w1".*"restart_kubelet"
"waiting".*(kube-apiserver|the API to answer)
"waiting".*the kubelet to start kube-apiserver' 0 rollback --accept minor-downgrade --reason CHG-1042
  $lab verify 1.32.3
  $lab run node dist/cli/main.js history -i "$($lab inventory)" | tee "$work/output"
  for words in CHG-1042 killed replaced minor-downgrade -etcd.db; do says "$words"; done
}

unreadable() {
  up --version 1.33.4
  kuberoll 0 upgrade --to 1.34.3
  kubectl apply -f - <<'YAML'
{ apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: { name: gpu.example.com }, spec: {} }
YAML
  kuberoll 3 rollback --accept minor-downgrade
  says "1.33 cannot read DeviceClass gpu.example.com"
  [[ $(kubelets) == "v1.34.3 v1.34.3 v1.34.3" ]] || fail "a blocked rollback changed a kubelet"

  kubectl delete deviceclass gpu.example.com
  kuberoll 0 rollback --accept minor-downgrade
  ETCD_OF=1.34.3 $lab verify 1.33.4
  for host in cp1 w1; do
    $lab exec "$host" kubeadm upgrade node --dry-run >"$work/output" 2>&1 || fail "kubeadm 1.33 no longer works on $host"
  done
  kuberoll 0 upgrade --to 1.34.3
  $lab verify 1.34.3
}

(($#)) || set -- finished stopped unreadable
for part; do "$part"; done
echo ok
