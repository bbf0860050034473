# The content comes on standard input. An empty mode, owner or group stays as it is.
path=$1 length=$2 mode=$3 owner=$4 group=$5
set -e
. lib/basics.sh
case $path in "$state"/*) make_state ;; esac
umask 022
mkdir -p "${path%/*}/"
new=$(mktemp "${path%/*}/.kuberoll.XXXXXX")
remove_at_exit "$new"
cat >"$new"
check_length "$new" "$length"
if [ -f "$path" ]; then
  chown --reference="$path" "$new"
  mode=${mode:-$(stat -L -c %a "$path")}
fi
[ -z "$owner" ] || chown -- "$owner" "$new"
[ -z "$group" ] || chgrp -- "$group" "$new"
chmod -- "${mode:-644}" "$new"
put_in_place "$new" "$path"
if has restorecon; then restorecon "$path" || true; fi
