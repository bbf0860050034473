set -e
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
now_ms() { date '+%s %N' | awk '{ printf "%s%03d\n", $1, $2 / 1000000 }'; }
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
take_turn() { make_state; umask 077; exec 9<"$state"; flock 9; }
[ -s "$state/lock" ] || exit 0
take_turn
read_record
if [ "$token" = t ]; then write_lock "$epoch" "$token" released "$renewed" "$record"; fi
