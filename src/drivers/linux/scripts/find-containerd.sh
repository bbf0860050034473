wanted=$1 mirror=$2
# The lists of a whole distribution are too much for a /tmp in memory.
export LC_ALL=C TMPDIR=/var/tmp
. lib/containerd.sh
make_scratch
require_kubelet
find_runtime
find_containerd
section owner; echo "$owner"
section packages; echo "$packages"
section version; version_in "$program"
section running; version_in "/proc/$pid/exe"
section config; echo "$config"
section kill-mode; containerd_unit KillMode
section schema-1; containerd_ctr -n k8s.io images ls -q 'labels."io.containerd.image/converted-docker-schema1"' 2>/dev/null
settings_sections installed "$program"
section offers
"${family}_containerd_offers" "$scratch" 2>"$scratch/problem" || { section problem; cat "$scratch/problem"; }
