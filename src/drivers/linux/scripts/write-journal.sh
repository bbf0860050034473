# The lines come on standard input, and are received before the folder is locked, so that a stalled link holds nobody up.
our_epoch=$1 mode=$2 length=$3
set -e
. lib/lock.sh
make_state
new=$(mktemp "$state/.journal.XXXXXX")
remove_at_exit "$new"
cat >"$new"
check_length "$new" "$length"
lock_state
read_record
[ "${epoch:-0}" -le "$our_epoch" ] || exit 0
if [ "$mode" = append ]; then
  if [ -s "$state/journal" ] && [ "$(tail -c 1 "$state/journal" | wc -l)" -eq 0 ]; then echo >>"$state/journal"; fi
  cat "$new" >>"$state/journal"
  sync "$state/journal" "$state"
else
  put_in_place "$new" "$state/journal"
fi
echo written
