# With no kubeconfig kubeadm does not wait for the API, and takes each certificate's names from the old one.
. lib/job.sh
. lib/kubeadm.sh
require_kubeadm
find_pki
lock_kubeadm
names=all
# Without the cluster's configuration kubeadm takes an external etcd for its own, and "all" stops at that certificate.
if [ -f "$pki/apiserver-etcd-client.crt" ] && [ ! -f "$pki/etcd/ca.key" ]; then
  names="apiserver apiserver-kubelet-client front-proxy-client admin.conf controller-manager.conf scheduler.conf"
  [ ! -f /etc/kubernetes/super-admin.conf ] || names="$names super-admin.conf"
fi
for name in $names; do with_only "" "$kubeadm" certs renew "$name" --cert-dir="$pki" --kubeconfig="$work/none"; done
