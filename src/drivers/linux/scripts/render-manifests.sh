# After these come two arguments for each patch: its file's name and its content.
staged=$1 proxy_exports=$2 configuration=$3 is_etcd_stacked=$4
shift 4
set -e
. lib/kubeadm.sh
make_scratch
if [ -n "$staged" ]; then kubeadm=$state/stage/$staged/kubeadm; else require_kubeadm; fi
mkdir "$scratch/patches" "$scratch/out"
while [ $# -gt 0 ]; do printf %s "$2" >"$scratch/patches/$1"; shift 2; done
printf '%spatches:\n  directory: %s\n' "$configuration" "$scratch/patches" >"$scratch/config.yaml"
render() {
  set -- "$kubeadm" init phase "$@" --config "$scratch/config.yaml"
  if "$@" --help | grep -q -e --dry-run; then
    with_only "$proxy_exports" env KUBEADM_INIT_DRYRUN_DIR="$scratch/out" "$@" --dry-run
  else
    # This kubeadm can only write for real, so it is shown another folder in place of the live one.
    # shellcheck disable=SC2016 # These are the inner shell's.
    with_only "$proxy_exports" unshare --mount /bin/sh -ec 'mount --make-rprivate /; mount --bind "$0" "$1"; shift; exec "$@"' \
      "$scratch/out" "$manifests" "$@"
  fi >/dev/null
}
render control-plane all
if $is_etcd_stacked; then render etcd local; fi
find "$scratch/out" -name '*.yaml' | while IFS= read -r file; do file_section manifest "$file"; done
[ -n "$staged" ] || exit 0
# Unlike an upgrade, this refuses a field that it does not know. The next kubeadm is then shown the same document.
section migrated
"$kubeadm" config migrate --old-config "$scratch/config.yaml" 2>/dev/null </dev/null || true
