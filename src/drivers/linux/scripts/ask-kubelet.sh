# Gives the staged kubelet, or with no version the installed one, a configuration, and the flags that follow it. It has no kubeconfig, so it cannot start.
stage_version=$1 configuration=$2
shift 2
set -e
. lib/install.sh
require_kubelet
if [ -z "$stage_version" ]; then
  make_scratch
  program=$kubelet
else
  find_owner
  stage=$state/stage/$stage_version
  # /tmp may be mounted noexec.
  scratch=$(mktemp -d "$stage/ask.XXXXXX")
  remove_at_exit "$scratch"
  program=$stage/kubelet
  if [ "$family" != binary ]; then
    program=$scratch/kubelet
    "${family}_unpack" kubelet >"$program"
    chmod 700 "$program"
  fi
fi
printf %s "$configuration" >"$scratch/config.yaml"
code=0
section output
timeout 30 "$program" "$@" --config="$scratch/config.yaml" --root-dir="$scratch/root" --cert-dir="$scratch/pki" \
  --kubeconfig="$scratch/no-kubeconfig" --bootstrap-kubeconfig= 2>&1 </dev/null || code=$?
section code
echo "$code"
