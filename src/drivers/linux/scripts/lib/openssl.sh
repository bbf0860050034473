. lib/kubeadm.sh
set -e
has openssl || die "this host has no openssl"
umask 077
key=$state/kubelet-client.key
