set -e
export LC_ALL=C
work=$1
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
stage=/var/lib/kuberoll/stage/1.33.4
[ -e "$stage/ready" ] || die '1.33.4 has not been staged'
is_kubeadm_upgrading() {
  for name_file in $(grep -lsx kubeadm /proc/[0-9]*/comm); do
    if grep -qszx upgrade "${name_file%comm}cmdline"; then return 0; fi
  done
  return 1
}
exec 8>"$state/kubeadm.lock"
if ! flock -n 8 || is_kubeadm_upgrading; then die "another kubeadm is running on this host"; fi
alone() { printf '%s\n' 'export HTTPS_PROXY=http://proxy.example:3128
exec "$@" </dev/null' | env -i PATH="$PATH" HOME=/root /bin/sh -s -- "$@"; }
alone "$stage/kubeadm" upgrade apply phase preflight v1.33.4 --yes '--ignore-preflight-errors=CoreDNSMigration'
