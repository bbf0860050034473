. lib/kubelet.sh
# Sets pki to where kubeadm init put the certificates.
find_pki() {
  pki=$(sed -n 's,^ *- --tls-cert-file=\(/.*\)/[^/]*$,\1,p' "$manifests"/kube-apiserver.yaml 2>/dev/null) || true
  [ -f "$pki/ca.crt" ] || pki=/etc/kubernetes/pki
}
is_kubeadm_upgrading() {
  grep -lsx kubeadm /proc/[0-9]*/comm | sed 's/comm$/cmdline/' | xargs -r grep -lszx upgrade | grep -q .
}
require_kubeadm() { require_kubelet; kubeadm=$(path_of kubeadm) || die "this host has no kubeadm"; }
lock_kubeadm() {
  exec 8>"$state/kubeadm.lock"
  if ! flock -n 8 || is_kubeadm_upgrading; then die "another kubeadm is running on this host"; fi
}
# with_only EXPORTS COMMAND...: no other variables reach it. They may hold a password, so they go by standard input.
with_only() {
  exports=$1
  shift
  printf '%s\n' "$exports" 'exec "$@" </dev/null' | env -i PATH="$PATH" HOME=/root /bin/sh -s -- "$@"
}
