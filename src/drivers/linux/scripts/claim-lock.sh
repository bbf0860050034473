our_epoch=$1 our_token=$2 our_record=$3 expiry_ms=$4
set -e
. lib/lock.sh
may_claim() {
  [ -n "$epoch" ] || return 0
  if [ "$token" = "$our_token" ] && [ "$epoch" -le "$our_epoch" ]; then return 0; fi
  [ "$epoch" -lt "$our_epoch" ] && { [ "$status" = released ] || [ "$age" -ge "$expiry_ms" ]; }
}
lock_state
read_lock
if may_claim; then write_lock "$our_epoch" "$our_token" held "$now" "$our_record"; fi
show_lock
