our_token=$1
set -e
. lib/lock.sh
[ -s "$state/lock" ] || exit 0
lock_state
read_record
if [ "$token" = "$our_token" ]; then write_lock "$epoch" "$token" released "$renewed" "$record"; fi
