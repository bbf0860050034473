. lib/job.sh
upgrade_runtime=$1 skip_unreachable=$2
. lib/os-patch.sh
"${family}_refresh" || $skip_unreachable || die "a repository could not be read"
"${family}_patch"
