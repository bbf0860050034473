# Runs the staged kubeadm, with the arguments that follow these.
. lib/job.sh
use_release "$1"
proxy_exports=$2
shift 2
. lib/kubeadm.sh
require_staged
lock_kubeadm
with_only "$proxy_exports" "$stage/kubeadm" "$@"
