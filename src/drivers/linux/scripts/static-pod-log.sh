# From the log file that was written last, which for a pod that keeps crashing is its latest try.
pod=$1 lines=$2
# shellcheck disable=SC2012 # Only ls sorts by time everywhere, and the kubelet names these files.
newest=$(ls -t /var/log/pods/*_"$pod"-*_????????????????????????????????/*/*.log 2>/dev/null | head -n 1)
[ -z "$newest" ] || tail -n "$lines" "$newest"
