set -e
export LC_ALL=C
work=$1
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
# Here stands installers.sh.
if [ "$family" = binary ]; then
  if has apt-get; then family=apt
  elif has dnf; then family=rpm owner=dnf
  elif has yum; then family=rpm owner=yum
  else die "this host has no apt, dnf or yum to patch it with"
  fi
fi
"${family}_patch"
