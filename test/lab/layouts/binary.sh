# shellcheck shell=bash
# shellcheck disable=SC2154 # lab and verify.sh set version.
# Bare binaries from dl.k8s.io and github.com in /usr/local/bin, with no packages.

install_runtime() {
  local releases=("$CACHE"/mirror/github/{containerd/containerd,opencontainers/runc}/releases/download)
  remove_debian_runtime "$1"
  on "$1" tar -xzC /usr/local <"$(echo "${releases[0]}"/v1.7.*/*.tar.gz)"
  on "$1" install /dev/stdin /usr/local/bin/runc <"$(echo "${releases[1]}"/v1.1.*/runc.amd64)"
  sed s,/usr/bin,/usr/local/bin, "$CACHE/rootfs/usr/lib/systemd/system/containerd.service" | on "$1" tee /etc/systemd/system/containerd.service
  on "$1" sh -ec "systemctl daemon-reload; systemctl reenable containerd; systemctl start containerd"
}

install_binaries() {
  install_runtime "$1"
  add_apt_source "$1" os os.kubelab.test
  on "$1" sh -ec "apt-get update; apt-get install -y lab-firmware=1.0-1"
  on "$1" sh -ec "rm /usr/bin/dnf* /usr/bin/rpm
    mkdir -p /etc/kubernetes/manifests /etc/systemd/system/kubelet.service.d
    for name in kubeadm kubelet kubectl; do
      curl -fsS -o /usr/local/bin/\$name https://dl.k8s.io/release/v$version/bin/linux/amd64/\$name
      chmod 755 /usr/local/bin/\$name
    done"
  for unit in kubelet/usr/lib/systemd/system/kubelet.service kubeadm/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf; do
    sed s,/usr/bin,/usr/local/bin, "$LAB_SRC/packages/$unit" | on "$1" tee "/etc/systemd/system/${unit#*/system/}"
  done
  on "$1" systemctl enable kubelet
}

install_node() { install_binaries "$1"; }

check_install() {
  expect "$1 binaries" "/usr/local/bin/kubeadm /usr/local/bin/kubectl /usr/local/bin/kubelet" \
    "$(on "$1" find /usr/bin /usr/local/bin -name 'kube*' | sort | xargs)"
}
