id=$1
. lib/runtime.sh
has_stopped_within() {
  tries=$(($1 * 5))
  while [ -n "$(processes_of "$id")" ]; do
    [ $((tries -= 1)) -ge 0 ] || return 1
    sleep 0.2
  done
}
has_stopped_within 0 && exit 0
find_kubelet
find_runtime
if has crictl && cri --timeout 60s stop --timeout 30 "$id" >/dev/null; then exit 0; fi
signal_container TERM "$id"
has_stopped_within 30 && exit 0
signal_container KILL "$id"
has_stopped_within 10 || die "its processes outlived SIGKILL"
