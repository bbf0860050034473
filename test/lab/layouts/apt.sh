# shellcheck shell=bash
# shellcheck disable=SC2154 # lab and verify.sh set version.
# Held packages from pkgs.k8s.io, as on Debian and Ubuntu, with the distribution's containerd.

install_node() {
  add_apt_source "$1" kubernetes "pkgs.k8s.io/core:/stable:/v${version%.*}"
  add_apt_source "$1" os os.kubelab.test
  on "$1" sh -ec "rm /usr/bin/dnf* /usr/bin/rpm
    apt-get update
    apt-get install -y kubeadm=$version-1.1 kubelet=$version-1.1 kubectl=$version-1.1 lab-firmware=1.0-1
    apt-mark hold kubeadm kubelet kubectl
    systemctl enable kubelet"
}

check_install() {
  expect "$1 held packages" "kubeadm kubectl kubelet" "$(on "$1" apt-mark showhold | xargs)"
  expect "$1 dpkg audit" "" "$(on "$1" dpkg --audit)"
}
