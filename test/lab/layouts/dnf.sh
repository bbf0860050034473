# shellcheck shell=bash
# shellcheck disable=SC2154 # lab and verify.sh set version.
# Excluded packages from pkgs.k8s.io, as on the Red Hat family, with Docker's containerd.io.
# dnf and rpm are real; the system under them is Debian.

EXCLUDE="exclude=kubelet kubeadm kubectl cri-tools kubernetes-cni"

install_node() {
  local url=https://pkgs.k8s.io/core:/stable:/v${version%.*}/rpm/
  on "$1" mkdir -p /etc/yum.repos.d /etc/rpm /etc/dnf/vars
  on "$1" tee /etc/yum.repos.d/kubernetes.repo <<REPO
[kubernetes]
name=Kubernetes
baseurl=$url
enabled=1
gpgcheck=1
gpgkey=${url}repodata/repomd.xml.key
$EXCLUDE
REPO
  for repo in os:os.kubelab.test docker-ce:download.docker.com; do
    printf '[%s]\nname=%s\nbaseurl=https://%s/rpm/\ngpgcheck=1\ngpgkey=https://%s/rpm/repodata/repomd.xml.key\n' \
      "${repo%:*}" "${repo%:*}" "${repo#*:}" "${repo#*:}" | on "$1" tee "/etc/yum.repos.d/${repo%:*}.repo"
  done
  remove_debian_runtime "$1"
  printf 'NAME=Lab\nID=kubelab\nID_LIKE="rhel centos fedora"\nVERSION_ID=9\nPRETTY_NAME="Lab Enterprise Linux 9"\n' | on "$1" tee /etc/os-release
  on "$1" sh -ec "rm /usr/bin/apt* /usr/bin/dpkg*
    echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros
    printf '[main]\\nenabled = 0\\n' >/etc/dnf/plugins/local.conf
    echo 9 >/etc/dnf/vars/releasever
    dnf install -y --disableexcludes=kubernetes kubeadm-$version kubelet-$version kubectl-$version 'containerd.io-1.*' lab-firmware-1.0
    systemctl daemon-reload
    systemctl enable --now containerd
    systemctl enable kubelet"
}

check_install() {
  expect "$1 packages" "$version $version $version" "$(on "$1" rpm -q --qf '%{VERSION}\n' kubeadm kubelet kubectl | xargs)"
  expect "$1 repository" "gpgcheck=1 $EXCLUDE" "$(on "$1" grep -E '^(gpgcheck|exclude)=' /etc/yum.repos.d/kubernetes.repo | xargs)"
}
