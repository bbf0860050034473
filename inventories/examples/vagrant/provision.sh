#!/bin/bash
# Makes this machine a kubeadm node. The Vagrantfile runs it as root and sets the variables.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

readonly pod_network=10.244.0.0/16
readonly flannel=https://github.com/flannel-io/flannel/releases/download/v0.26.7/kube-flannel.yml
readonly repository="https://pkgs.k8s.io/core:/stable:/v${KUBERNETES_VERSION%.*}/deb/"
readonly keyring=/etc/apt/keyrings/kubernetes.asc

prepare_kernel() {
  swapoff -a
  sed -i '/\sswap\s/d' /etc/fstab
  printf '%s\n' overlay br_netfilter >/etc/modules-load.d/kubernetes.conf
  modprobe -a overlay br_netfilter
  printf '%s = 1\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables >/etc/sysctl.d/kubernetes.conf
  sysctl --quiet --load /etc/sysctl.d/kubernetes.conf
}

install_packages() {
  mkdir -p /etc/apt/keyrings /etc/containerd
  curl -fsSL "${repository}Release.key" -o "$keyring"
  echo "deb [signed-by=$keyring] $repository /" >/etc/apt/sources.list.d/kubernetes.list
  apt-get -o DPkg::Lock::Timeout=300 update
  apt-get -o DPkg::Lock::Timeout=300 install -y containerd \
    "kubeadm=$KUBERNETES_VERSION-*" "kubelet=$KUBERNETES_VERSION-*" "kubectl=$KUBERNETES_VERSION-*"
  apt-mark hold kubeadm kubelet kubectl
  containerd config default | sed 's/SystemdCgroup = false/SystemdCgroup = true/' >/etc/containerd/config.toml
  systemctl restart containerd
  # Every machine has the same address on its first interface, which is Vagrant's NAT.
  echo "KUBELET_EXTRA_ARGS=--node-ip=$NODE_ADDRESS" >/etc/default/kubelet
}

start_control_plane() {
  kubeadm init --kubernetes-version "v$KUBERNETES_VERSION" --token "$JOIN_TOKEN" \
    --apiserver-advertise-address "$API_ADDRESS" --pod-network-cidr "$pod_network"
  # Flannel must use the private network, not the NAT interface that holds the default route.
  curl -fsSL "$flannel" |
    sed "s/^\( *\)- --kube-subnet-mgr$/&\n\1- --iface-regex=^${API_ADDRESS%.*}[.]/" |
    kubectl --kubeconfig /etc/kubernetes/admin.conf apply -f -
}

join_cluster() {
  kubeadm join "$API_ADDRESS:6443" --token "$JOIN_TOKEN" --discovery-token-unsafe-skip-ca-verification
}

wait_until_ready() {
  kubectl --kubeconfig /etc/kubernetes/kubelet.conf wait --for=condition=Ready --timeout=10m "node/$(hostname)"
}

if [ ! -e /etc/kubernetes/kubelet.conf ]; then
  prepare_kernel
  install_packages
  if [ "$NODE_ADDRESS" = "$API_ADDRESS" ]; then start_control_plane; else join_cluster; fi
fi
wait_until_ready
