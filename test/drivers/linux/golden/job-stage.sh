set -e
export LC_ALL=C
work=$1
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
version=1.33.4 minor=33 stage=/var/lib/kuberoll/stage/1.33.4 releases=https://mirror.example/release
mkdir -p "$stage"
exec 8<"$stage"
flock 8
[ ! -e "$stage/ready" ] || exit 0
# Here stands installers.sh.
find_kubelet || die "this host has no kubelet"
find_owner
find "$stage" -mindepth 1 -maxdepth 1 ! -name pushed -exec rm -rf {} +
"${family}_stage" kubeadm kubelet kubectl
"${family}_unpack_kubeadm"
chmod 755 "$stage/kubeadm"
[ "$(version_of kubeadm "$stage/kubeadm")" = "$version" ] ||
  die "$stage/kubeadm does not run as $version. Is it for this architecture, and is $state mounted without noexec?"
sync "$stage/kubeadm"
: >"$stage/ready"
