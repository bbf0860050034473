set -e
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
id=example jobs=$state/jobs
make_state
umask 077
mkdir -p "$jobs"
new=$(mktemp -d "$jobs/.new.XXXXXX")
trap 'rm -rf "$new"' EXIT
trap '' HUP PIPE
cat >"$new/script"
[ "$(wc -c <"$new/script")" -eq 23588 ] || die "the transfer was cut short"
exec 9<"$jobs"
flock 9
[ ! -d "$jobs/$id" ] || exit 0
unit=kuberoll-$id-${new##*.}.service
echo 1 >"$new/format"
echo patch-os >"$new/kind"
echo "$unit" >"$new/unit"
printf %s 'cd "${0%/*}" || exit
[ ! -e started ] || exit 0
exec 9<.
flock 9
umask 077
: >started
exec >stdout 2>stderr
mkdir work
(umask 022; record=$PWD; cd /; exec /bin/sh "$record/script" "$record/work") </dev/null 9<&-
echo $? >.code
rm -rf script work
sync .code stdout stderr
mv .code code
sync .
' >"$new/run"
sync "$new/format" "$new/unit"
put_in_place "$new" "$jobs/$id"
if ! systemd-run --quiet --unit="$unit" --description="kuberoll job $id" --property=KillMode=control-group \
  --property=IgnoreSIGPIPE=no --setenv=PATH="$PATH" --setenv=HOME=/root /bin/sh "$jobs/$id/run" 9<&-; then
  systemctl -q is-active "$unit" || [ -e "$jobs/$id/started" ] || { rm -rf "${jobs:?}/$id"; exit 1; }
fi
