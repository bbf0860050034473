. lib/job.sh
use_release "$1"
releases=$2
mkdir -p "$stage"
exec 8<"$stage"
flock 8
[ ! -e "$stage/ready" ] || exit 0
. lib/install.sh
require_kubelet
find_owner
find "$stage" -mindepth 1 -maxdepth 1 ! -name pushed -exec rm -rf {} +
"${family}_stage" kubeadm kubelet kubectl
[ "$family" = binary ] || "${family}_unpack" kubeadm >"$stage/kubeadm"
chmod 755 "$stage/kubeadm"
[ "$(version_of kubeadm "$stage/kubeadm")" = "$version" ] ||
  die "$stage/kubeadm does not run as $version. Is it for this architecture, and is $state mounted without noexec?"
sync "$stage/kubeadm"
: >"$stage/ready"
