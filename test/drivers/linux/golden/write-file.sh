set -e
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
path='/etc/a file' mode=600 owner=root group=''
case $path in "$state"/*) make_state ;; esac
umask 022
mkdir -p "${path%/*}/"
new=$(mktemp "${path%/*}/.kuberoll.XXXXXX")
trap 'rm -f "$new"' EXIT
trap 'exit 1' HUP INT PIPE TERM
cat >"$new"
[ "$(wc -c <"$new")" -eq 4 ] || die "the transfer was cut short"
if [ -f "$path" ]; then
  chown --reference="$path" "$new"
  mode=${mode:-$(stat -L -c %a "$path")}
fi
[ -z "$owner" ] || chown -- "$owner" "$new"
[ -z "$group" ] || chgrp -- "$group" "$new"
chmod -- "${mode:-644}" "$new"
put_in_place "$new" "$path"
if has restorecon; then restorecon "$path" || true; fi
