# The file is one line: epoch, token, held or released, the time of the last renewal, and the record as JSON.
. lib/basics.sh
read_record() { epoch=; [ ! -s "$state/lock" ] || read -r epoch token status renewed record <"$state/lock"; }
read_lock() {
  now=$(now_ms)
  read_record
  [ -n "$epoch" ] || return 0
  # A clock that was set back must not make a dead run's lock last for ever.
  age=$((now > renewed ? now - renewed : renewed - now))
}
write_lock() {
  printf '%s %s %s %s %s\n' "$@" >"$state/.lock"
  put_in_place "$state/.lock" "$state/lock"
}
show_lock() { read_lock; [ -z "$epoch" ] || printf '%s %s %s\n' "$status" "$age" "$record"; }
lock_state() { make_state; umask 077; exec 9<"$state"; flock 9; }
