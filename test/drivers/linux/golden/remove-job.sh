set -e
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
jobs=$state/jobs
# job_state FOLDER
job_state() {
  if [ ! -d "$1" ]; then echo absent
  elif [ -s "$1/code" ]; then echo exited
  elif [ ! -e "$1/started" ] && systemctl -q is-active "$(cat "$1/unit")"; then echo running
  elif ! flock -n -s 7 7<"$1"; then echo running
  elif [ -s "$1/code" ]; then echo exited
  else echo lost
  fi
}
forget() {
  [ -s "$1/code" ] || systemctl reset-failed "$(cat "$1/unit")" 2>/dev/null || true
  rm -rf "$jobs/.old"
  mv "$1" "$jobs/.old"
  rm -rf "$jobs/.old"
}
[ -d "$jobs" ] && exec 9<"$jobs" && flock 9 || true
job=$jobs/example
case $(job_state "$job") in exited | lost) forget "$job" ;; esac
