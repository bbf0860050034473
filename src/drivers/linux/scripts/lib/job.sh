# How kuberoll's own jobs begin. The first argument is a private folder, which is removed after the job.
. lib/basics.sh
set -e
export LC_ALL=C
work=$1
shift
use_release() { version=$1 stage=$state/stage/$1 minor=$(echo "$1" | cut -d . -f 2); }
require_staged() { [ -e "$stage/ready" ] || die "$version has not been staged"; }
