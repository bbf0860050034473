folder=$1 aside=$2 data=${1%/*}
set -e
trap '' HUP PIPE
. lib/basics.sh
if [ -d "$folder/data/member" ]; then
  if [ -e "$data/member" ]; then
    # etcd holds this lock for as long as it runs.
    [ ! -f "$data/member/snap/db" ] || flock -n "$data/member/snap/db" true || die "etcd still has its data open"
    (umask 077; mkdir -p "$aside")
    mv -T --backup=numbered "$data/member" "$aside/member"
  fi
  mv -T "$folder/data/member" "$data/member"
  sync -f "$data/"
fi
rm -rf "$folder"
rm -f "$state/restore"
