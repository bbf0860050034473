# A running job holds a lock on its record's folder, which the kernel frees however the job ends.
# Whoever reads or changes the set of records locks the folder above.
. lib/basics.sh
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
lock_jobs() { [ ! -d "$jobs" ] || { exec 9<"$jobs" && flock 9; } || true; }
