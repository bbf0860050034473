set -e
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
manifest=/etc/kubernetes/manifests/etcd.yaml new=/etc/kubernetes/manifests/.etcd.yaml.kuberoll
[ ! -s "$manifest" ] || exit 0
cp -p -- /etc/kubernetes/tmp/backup/etcd.yaml "$new"
put_in_place "$new" "$manifest"
