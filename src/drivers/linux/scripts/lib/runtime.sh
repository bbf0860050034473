. lib/kubelet.sh
# Sets socket to the path of the kubelet's CRI socket, and runtime to its kind. Needs find_kubelet to have run.
find_runtime() {
  socket=$(flag_values container-runtime-endpoint | head -n 1)
  # shellcheck disable=SC2046 # A list of files.
  [ -n "$socket" ] || socket=$(sed -n 's/^containerRuntimeEndpoint: *//p' /var/lib/kubelet/instance-config.yaml \
    $(flag_values config) 2>/dev/null </dev/null | tr -d "\"'" | grep . | head -n 1)
  socket=${socket#unix://}
  : "${socket:=/run/containerd/containerd.sock}"
  case $socket in *crio*) runtime=cri-o ;; *docker*) runtime=docker ;; *containerd*) runtime=containerd ;; *) runtime= ;; esac
}
cri() { crictl --runtime-endpoint "unix://$socket" --image-endpoint "unix://$socket" "$@"; }
processes_of() { grep -ls "$1" /proc/[0-9]*/cgroup | xargs -r grep -Ls conmon | cut -d / -f 3; }
signal_container() { processes_of "$2" | while read -r pid; do kill "-$1" "$pid" 2>/dev/null || true; done; }
