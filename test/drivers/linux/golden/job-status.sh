state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
section() { printf '\000%s\000%s\000' "$1" "${2-}"; }
file_section() {
  [ -f "$2" ] || return 0
  section "$1" "$2"
  stat -L -c %a -- "$2" && tr -d '\000' <"$2"
}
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
job=$jobs/example seconds=5.000
look() { if [ -d "$jobs" ]; then (flock -s 9; job_state "$job") 9<"$jobs"; else echo absent; fi; }
found=$(look)
if [ "$found" = running ] && [ "$seconds" != 0.000 ]; then
  tries=0
  while [ ! -e "$job/started" ] && [ $((tries += 1)) -le 50 ]; do sleep 0.02; done
  flock -s -w "$seconds" 7 7<"$job"
  found=$(look)
fi
section state; echo "$found"
for name in format kind code stdout stderr; do
  if [ -f "$job/$name" ]; then section $name; tail -c 262144 "$job/$name" | tr -d '\000'; fi
done
