. lib/job-records.sh
job=$jobs/$1 seconds=$2 most_bytes=$3
current_state() { if [ -d "$jobs" ]; then (flock -s 9; job_state "$job") 9<"$jobs"; else echo absent; fi; }
found=$(current_state)
if [ "$found" = running ] && [ "$seconds" != 0.000 ]; then
  tries=0
  while [ ! -e "$job/started" ] && [ $((tries += 1)) -le 50 ]; do sleep 0.02; done
  flock -s -w "$seconds" 7 7<"$job"
  found=$(current_state)
fi
section state; echo "$found"
for name in format kind code stdout stderr; do
  if [ -f "$job/$name" ]; then section $name; tail -c "$most_bytes" "$job/$name" | tr -d '\000'; fi
done
