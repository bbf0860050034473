upgrade_runtime=$1
set -e
# The lists of a whole distribution are too much for a /tmp in memory.
export LC_ALL=C TMPDIR=/var/tmp
. lib/os-patch.sh
make_scratch
work=$scratch
"${family}_use_own_lists"
"${family}_refresh" >/dev/null
section packages; "${family}_updates"
section withheld; withheld
