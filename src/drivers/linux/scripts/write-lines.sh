# The lines come on standard input, and are received before the folder is locked, so that a stalled link holds nobody up.
name=$1 our_epoch=$2 mode=$3 length=$4
set -e
. lib/lock.sh
make_state
new=$(mktemp "$state/.$name.XXXXXX")
remove_at_exit "$new"
cat >"$new"
check_length "$new" "$length"
lock_state
read_record
[ "${epoch:-0}" -le "$our_epoch" ] || exit 0
if [ "$mode" = append ]; then
  if [ -s "$state/$name" ] && [ "$(tail -c 1 "$state/$name" | wc -l)" -eq 0 ]; then echo >>"$state/$name"; fi
  cat "$new" >>"$state/$name"
  sync "$state/$name" "$state"
else
  put_in_place "$new" "$state/$name"
fi
echo written
