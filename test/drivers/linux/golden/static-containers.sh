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
public_parts() {
  for file; do
    shift
    [ ! -f "$file" ] || set -- "$@" "$file"
  done
  awk '
    FNR == 1 { inside = 0 }
    /^-----BEGIN CERTIFICATE/ { inside = 1 }
    inside || /^[ -]*(server|client-certificate|certificate-authority)(-data)?:|^ *user: *"?system:node:/ { print FILENAME "\t" $0 }
    /^-----END/ { inside = 0 }' "$@" </dev/null
}
# identity_sections KUBECONFIG
identity_sections() {
  section kubelet-identity "$1"
  public_parts "$1" $(sed -n -E 's/^ *(client-certificate|certificate-authority): *"?([^"]*)"?/\2/p' "$1" 2>/dev/null | sort -u)
}
# Sets unit to what systemd says of the kubelet, and kubelet to its binary.
find_kubelet() {
  unit=$(systemctl show kubelet -p MainPID,ActiveState,ExecStart,Environment,EnvironmentFiles,FragmentPath,DropInPaths 2>/dev/null) || true
  kubelet=${unit#*ExecStart=\{ path=}
  kubelet=${kubelet%% *}
  case $kubelet in /*/kubelet) [ ! -f "$kubelet" ] || return 0 ;; esac
  kubelet=$(command -v kubelet)
}
unit_value() { printf '%s\n' "$unit" | sed -n "s/^$1=//p"; }
unit_files() {
  printf '%s\n' "$unit" | sed -n -e 's/^EnvironmentFiles\{0,1\}=-\{0,1\}\(.*\) (.*/\1/p' -e 's/^FragmentPath=//p' -e 's/^DropInPaths=//p'
}
# Every value that the process, its unit or its environment files give to a flag.
flag_values() {
  {
    tr '\000' ' ' <"/proc/$(unit_value MainPID)/cmdline" || true
    printf '\n%s\n' "$unit"
    cat $(unit_files) </dev/null || true
  } 2>/dev/null | grep -v '^#' | grep -oE -e "--$1[= ][^ \"']+" | cut -c "$((${#1} + 4))-"
}
# Sets owner to apt, dnf, yum or binary, and family to the prefix of the functions that deal with it.
find_owner() {
  real=$(readlink -f "$kubelet")
  if has dpkg-query && grep -qsxF "$real" /var/lib/dpkg/info/kubelet.list; then owner=apt family=apt
  elif has rpm && rpm -qf "$real" >/dev/null 2>&1; then
    family=rpm
    if has dnf; then owner=dnf; else owner=yum; fi
  else owner=binary family=binary
  fi
}
path_of() {
  if [ -f "${kubelet%/*}/$1" ]; then echo "${kubelet%/*}/$1"; else command -v "$1"; fi
}
# version_of NAME FILE
version_of() {
  case $1 in
    kubelet) timeout 20 "$2" --version ;;
    kubeadm) timeout 20 "$2" version -o short ;;
    kubectl) KUBECONFIG=/dev/null timeout 20 "$2" version --client ;;
  esac 2>/dev/null </dev/null | sed -n '1s/^[^.]*v\([0-9]*\.[0-9]*\.[0-9]*\).*/\1/p'
}
is_newer() { [ "$1" != "$2" ] && [ "$(printf '%s\n' "$1" "$2" | sort -V | tail -n 1)" = "$1" ]; }
# Sets socket to the path of the kubelet's CRI socket, and runtime to its kind.
find_runtime() {
  socket=$(flag_values container-runtime-endpoint | head -n 1)
  [ -n "$socket" ] || socket=$(sed -n 's/^containerRuntimeEndpoint: *//p' /var/lib/kubelet/instance-config.yaml \
    $(flag_values config) 2>/dev/null </dev/null | tr -d "\"'" | grep . | head -n 1)
  socket=${socket#unix://}
  : "${socket:=/run/containerd/containerd.sock}"
  case $socket in *crio*) runtime=cri-o ;; *docker*) runtime=docker ;; *containerd*) runtime=containerd ;; *) runtime= ;; esac
}
cri() { crictl --runtime-endpoint "unix://$socket" --image-endpoint "unix://$socket" "$@"; }
labels() { grep -E '^ *"(id|ID|io\.kubernetes\.(pod|container)\.[a-z]*)": '; }
ask_crictl() { has crictl && cri --timeout 20s ps -o json | labels; }
ask_ctr() {
  [ "$runtime" = containerd ] && has ctr || return
  for id in $(ctr --address "$socket" --timeout 20s -n k8s.io containers ls -q \
    'labels."io.cri-containerd.kind"==container,labels."io.kubernetes.pod.uid"~="^[0-9a-f]+$"'); do
    ctr --address "$socket" --timeout 20s -n k8s.io containers info "$id"
  done | labels
}
find_kubelet
find_runtime
identity_sections /etc/kubernetes/kubelet.conf
section labels
ask_crictl || ask_ctr || { section links; find /var/log/containers/ -type l -printf '%f %l\n'; }
section running
cat /proc/[0-9]*/cgroup 2>/dev/null | grep -oE '[0-9a-f]{64}' | sort -u
