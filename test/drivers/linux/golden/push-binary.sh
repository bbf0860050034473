set -e
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
make_state
mkdir -p /var/lib/kuberoll/stage/1.33.4/pushed
cat >/var/lib/kuberoll/stage/1.33.4/pushed/.kubelet

# In a second call:
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
[ "$(wc -c </var/lib/kuberoll/stage/1.33.4/pushed/.kubelet)" -eq 0 ] || die "the transfer was cut short"
put_in_place /var/lib/kuberoll/stage/1.33.4/pushed/.kubelet /var/lib/kuberoll/stage/1.33.4/pushed/kubelet
