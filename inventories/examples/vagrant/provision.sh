#!/bin/bash
# Makes this machine a kubeadm node. The Vagrantfile runs it as root and sets the variables.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

readonly repository="https://pkgs.k8s.io/core:/stable:/v${KUBERNETES_VERSION%.*}/deb/"
readonly keyring=/etc/apt/keyrings/kubernetes.asc

prepare_kernel() {
  swapoff -a
  sed -i '/\sswap\s/d' /etc/fstab
  echo 'net.ipv4.ip_forward = 1' >/etc/sysctl.d/kubernetes.conf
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
  grep -qs 'SystemdCgroup = true' /etc/containerd/config.toml ||
    containerd config default | sed 's/SystemdCgroup = false/SystemdCgroup = true/' >/etc/containerd/config.toml
  systemctl restart containerd
  # Every machine has the same address on its first interface, which is Vagrant's NAT.
  echo "KUBELET_EXTRA_ARGS=--node-ip=$NODE_ADDRESS" >/etc/default/kubelet
}

# Three machines on one network need no add-on: each has a pod subnet, numbered by its address, and a route to the others.
route_pods() {
  mkdir -p /etc/cni/net.d
  cat >/etc/cni/net.d/10-static.conflist <<JSON
{"cniVersion": "1.0.0", "name": "static", "plugins": [{"type": "ptp", "ipMasq": true, "ipam": {"type": "host-local",
  "dataDir": "/run/cni-ipam", "subnet": "10.244.${NODE_ADDRESS##*.}.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
  {
    printf '%s\n' '[Install]' WantedBy=multi-user.target '[Unit]' {Wants,After}=network-online.target '[Service]' Type=oneshot
    for peer in $ALL_ADDRESSES; do
      [ "$peer" = "$NODE_ADDRESS" ] || echo "ExecStart=ip route replace 10.244.${peer##*.}.0/24 via $peer"
    done
  } >/etc/systemd/system/pod-routes.service
  mkdir -p /etc/systemd/networkd.conf.d
  printf '%s\n' '[Network]' ManageForeignRoutes=no >/etc/systemd/networkd.conf.d/pod-routes.conf
  systemctl try-restart systemd-networkd
  systemctl enable --now pod-routes
}

start_control_plane() {
  cat >/root/kubeadm.yaml <<YAML
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{ token: "$JOIN_TOKEN" }]
localAPIEndpoint: { advertiseAddress: "$API_ADDRESS" }
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: "v$KUBERNETES_VERSION"
networking: { podSubnet: 10.244.0.0/16 }
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
# Leaves the size of the conntrack table to the kernel, which with Vagrant's Docker provider is your own.
conntrack: { maxPerCore: 0 }
YAML
  kubeadm init --config /root/kubeadm.yaml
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
  route_pods
  if [ "$NODE_ADDRESS" = "$API_ADDRESS" ]; then start_control_plane; else join_cluster; fi
fi
# Vagrant sets the private network up anew at each start.
systemctl restart pod-routes
wait_until_ready
