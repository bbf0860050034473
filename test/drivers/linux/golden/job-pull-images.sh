set -e
export LC_ALL=C
work=$1
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
stage=/var/lib/kuberoll/stage/1.33.4 skip=coredns
[ -e "$stage/ready" ] || die '1.33.4 has not been staged'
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
# use_environment REGEX: exports the variables of those names. PATH stays as the login and sudo left it.
use_environment() {
  while IFS='=' read -r variable_name variable_value; do
    variable_value=${variable_value#[\"\']}
    case $variable_name in '' | PATH) ;; *) export "$variable_name=${variable_value%[\"\']}" ;; esac
  done <<VARIABLES
$(sed -n -E "s/^[[:blank:]]*(export +)?(($1)=.*)/\2/p" /etc/environment 2>/dev/null)
VARIABLES
}
use_proxy() { use_environment '(https?|no|all)_proxy|(HTTPS?|NO|ALL)_PROXY'; }
find_kubelet || die "this host has no kubelet"
find_runtime
has_ctr() { [ "$runtime" = containerd ] && has ctr; }
local_images() {
  if has_ctr; then ctr --address "$socket" -n k8s.io images ls -q
  elif has crictl; then cri --timeout 60s images -o json | tr '"' '\n'
  else cat /var/lib/containers/storage/*-images/images.json 2>/dev/null | tr '"' '\n'
  fi
}
containerd_settings() { cat /etc/containerd/config.toml /etc/containerd/conf.d/*.toml 2>/dev/null | grep -v '^ *#'; }
hosts_folder=$(containerd_settings | sed -n "s/^ *config_path *= *[\"']\(\/[^\"':]*\).*/\1/p" | head -n 1)
: "${hosts_folder:=/etc/containerd/certs.d}"
has_inline_registries() { containerd_settings | grep -qE 'registry\.(mirrors|configs)\.'; }
printf %s 'apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.33.4
' >"$work/config.yaml"
api_version=$(sed -n 's/^apiVersion: *//p' "$work/config.yaml")
printf -- '---\napiVersion: %s\nkind: InitConfiguration\nnodeRegistration:\n  name: node\n  criSocket: unix://%s\nlocalAPIEndpoint:\n  advertiseAddress: 192.0.2.1\n' \
  "$api_version" "$socket" >>"$work/config.yaml"
images=$("$stage/kubeadm" config images list --config "$work/config.yaml")
is_needed() {
  case " $skip " in *" $1 "*) return 1 ;; esac
  case $1 in kube-proxy | pause | coredns) return 0 ;; esac
  [ -e /etc/kubernetes/manifests/"$1.yaml" ] || [ -e /etc/kubernetes/controller-manager.conf ]
}
lacking() {
  local_images >"$work/present"
  for image in $images; do
    name=${image##*/}
    if is_needed "${name%%[:@]*}" && ! grep -qxF "$image" "$work/present"; then echo "$image"; fi
  done
}
# crictl asks the runtime, which knows its own mirrors and passwords. ctr can only be shown the folder of mirrors.
pull() {
  if has crictl; then cri pull "$1"
  elif has_ctr && ! has_inline_registries; then
    (use_proxy; timeout 1800 ctr --address "$socket" -n k8s.io images pull --hosts-dir "$hosts_folder" "$1" >/dev/null)
  else return 1
  fi
}
absent=$(lacking)
for image in $absent; do
  echo "Pulling $image"
  pull "$image" && continue
  if has crictl; then die "$image could not be pulled"; fi
  # kubeadm asks the runtime too, but only for all of its images at once.
  "$stage/kubeadm" config images pull --config "$work/config.yaml" || [ -z "$(lacking)" ] || die "could not pull" $(lacking)
  break
done
