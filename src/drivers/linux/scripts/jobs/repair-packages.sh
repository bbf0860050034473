. lib/job.sh
holds=$1
. lib/install.sh
require_kubelet
find_owner
hold_at_exit
"${family}_repair"
