#!/usr/bin/env bash
# Judges the cluster from outside: is all of it at VERSION, healthy, and left as a clean upgrade leaves it?
# Usage: verify.sh VERSION, as the admin host. CORDONED="w1 w2" names nodes that must have stayed cordoned, and
# ETCD_OF the release whose etcd a rollback has left.
set -uo pipefail
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

version=$1 checks=0 faults=0

# expect WHAT EXPECTED ACTUAL
expect() {
  checks=$((checks + 1))
  [[ $2 == "$3" ]] && return
  faults=$((faults + 1))
  echo "$1: expected '$2', found '$3'"
}

field() { kubectl get "${@:2}" -o "jsonpath=$1" 2>/dev/null || echo "no answer"; }
READY='{.status.conditions[?(@.type=="Ready")].status}'
IMAGE='{.spec.template.spec.containers[0].image}'

image_of() {
  local version=$version
  [[ $1 != etcd ]] || version=${ETCD_OF:-$version}
  "$CACHE/mirror/dl/release/v$version/bin/linux/amd64/kubeadm" config images list --kubernetes-version "v$version" 2>/dev/null | grep "/$1:"
}

# check_static_pod COMPONENT HOST
check_static_pod() {
  expect "$1-$2" "$(image_of "$1") True" "$(field "{.status.containerStatuses[0].image} $READY" -n kube-system pod "$1-$2")"
}

check_node() {
  local cordoned='' taints=''
  if [[ $1 == cp* && -d $STATE/hosts/w1 ]]; then taints='node-role.kubernetes.io/control-plane'; fi
  if [[ " ${CORDONED:-} " == *" $1 "* ]]; then cordoned=true taints+="${taints:+ }node.kubernetes.io/unschedulable"; fi
  expect "$1 running kubelet" "v$version" "$(field '{.status.nodeInfo.kubeletVersion}' node "$1")"
  expect "$1 Ready" True "$(field "$READY" node "$1")"
  expect "$1 cordoned" "$cordoned" "$(field '{.spec.unschedulable}' node "$1")"
  expect "$1 taints" "$taints" "$(field '{.spec.taints[*].key}' node "$1")"
  expect "$1 kubeadm" "v$version" "$(on "$1" kubeadm version -o short)"
  expect "$1 kubectl" "Client Version: v$version" "$(on "$1" kubectl version --client | head -1)"
  check_install "$1"
}

# A layout defines check_install, and may redefine these.
check_etcd() { check_static_pod etcd "$1"; }
check_addons() { expect coredns "$(image_of coredns)" "$(field "$IMAGE" -n kube-system deployment coredns)"; }
# shellcheck source=/dev/null
source "$LAB_SRC/layouts/$(cat "$STATE/layout").sh" || die "there is no cluster"

for node in $(nodes); do check_node "$node"; done
for node in $(control_planes); do
  for component in kube-apiserver kube-controller-manager kube-scheduler; do check_static_pod "$component" "$node"; done
  check_etcd "$node"
done
check_addons
expect kube-proxy "$(image_of kube-proxy)" "$(field "$IMAGE" -n kube-system daemonset kube-proxy)"
expect kubeadm-config "kubernetesVersion: v$version" \
  "$(field '{.data.ClusterConfiguration}' -n kube-system configmap kubeadm-config | grep ^kubernetesVersion)"
expect "ready web replicas" 2 "$(field '{.status.readyReplicas}' -n shop deployment web)"

echo "$((checks - faults)) of $checks checks hold for v$version"
((faults == 0))
