# shellcheck shell=bash
# What kind.sh and vagrant.sh share: a new workstation with this checkout's package installed, and checks from outside.
# shellcheck source=../trial.sh
source "$(dirname "${BASH_SOURCE[0]}")/../trial.sh"
# shellcheck disable=SC2034
EXAMPLES=/usr/local/lib/node_modules/kuberoll/inventories/examples

there() { $lab exec workstation "$@"; }

# kuberoll CODE ARGUMENT...
kuberoll() {
  local code=0
  there kuberoll "${@:2}" </dev/null 2>&1 | tee "$work/output" || code=$?
  [[ $code == "$1" ]] || fail "exit code $code"
}

# build_image NAME TAG [OPTION...]
build_image() { there docker build --quiet --file "/images/$1/Dockerfile" --tag "$2" "${@:3}" /images; }

start_workstation() {
  npm pack --silent --pack-destination "$work"
  npm install --silent --global --prefix "$work/local" "$work"/*.tgz
  cp "$(node -p process.execPath)" "$work/local/bin/"
  $lab workstation
  tar -C "$work" -c local | there tar -xC /usr
  cp -r test/lab/workstation/images "$work/"
  cp test/lab/private-kernel.sh test/lab/packages/kubeadm/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf "$work/images/"
  tar -C "$work" -c images | there tar -xC /
  build_image container kubelab/container
}

# The caller defines kubectl.
start_workload() {
  kubectl wait --for=condition=Ready nodes --all --timeout=5m
  kubectl apply -f - <test/lab/workload.yaml
  kubectl wait --for=condition=Available deployments --all --all-namespaces --timeout=5m
}

expect() { [[ $2 == "$3" ]] || fail "$1: expected '$2', found '$3'"; }

# verify VERSION NODES: that many nodes are Ready and in service, and run nothing of another version.
verify() {
  expect nodes "$2 Ready v$1" "$(kubectl get nodes --no-headers | awk '{ print $2, $5 }' | sort | uniq -c | xargs)"
  expect images "v$1" "$(kubectl -n kube-system get pods -o 'jsonpath={..containerStatuses[*].image}' |
    grep -oP '/kube-[\w-]+:\K\S+' | sort -u | xargs)"
  expect "ready web replicas" 2 "$(kubectl -n shop get deployment web -o 'jsonpath={.status.readyReplicas}')"
  echo "$2 nodes are Ready at v$1"
}
