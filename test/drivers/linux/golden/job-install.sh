set -e
export LC_ALL=C
work=$1
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
version=1.33.4 minor=33 stage=/var/lib/kuberoll/stage/1.33.4
# Here stands installers.sh.
find_kubelet || die "this host has no kubelet"
find_owner
hold_at_exit kubeadm kubelet
"${family}_repair"
needed=
for name in kubelet kubectl; do
  packaged=$("${family}_version" "$name")
  found=$packaged
  # After a rollback the kubelet's binary may be older than its package.
  if [ -z "$found" ] || { [ "$name" = kubelet ] && [ "$family" != binary ]; }; then found=$(binary_version "$name"); fi
  if is_newer "$found" "$version"; then
    [ "$name" != kubelet ] || die "the installed kubelet is $found, and kuberoll does not downgrade it to $version"
    echo "$name stays at $found, which is newer."
  elif [ "$found" != "$version" ] || [ "$packaged" != "$version" ]; then
    needed="$needed $name"
  fi
done
[ -z "$needed" ] || [ -e "$stage/ready" ] || die "$version has not been staged"
[ -z "$needed" ] || install_staged $needed
[ "$family" = binary ] || point_repository "$minor" forward
