. lib/job.sh
use_release "$1"
holds=$2
kept=$state/kept/$version
[ -f "$kept/files" ] || die "no kubelet $version has been kept"
. lib/install.sh
require_kubelet
find_owner
hold_at_exit
if [ "$family" != binary ]; then
  # A subshell that is tested would ignore set -e, so its status is read afterwards.
  set +e
  (
    set -e
    "${family}_repair"
    [ "$("${family}_version" kubelet)" != "$version" ] || exit 0
    if [ ! -e "$stage/ready" ]; then
      stage=$kept/package
      rm -rf "$stage"
      "${family}_stage" kubelet
    fi
    install_staged kubelet
  )
  # shellcheck disable=SC2181
  [ $? = 0 ] || echo "The package of kubelet $version could not be installed, so only its binary goes back." >&2
  set -e
  point_repository "$minor" back
fi
cmp -s "$kept/kubelet" "$kubelet" || replace_binary "$kept/kubelet" "$kubelet"
while IFS= read -r file; do
  if cmp -s "$kept/root$file" "$file"; then continue; fi
  mkdir -p "${file%/*}"
  cp -p "$kept/root$file" "${file%/*}/.kuberoll"
  put_in_place "${file%/*}/.kuberoll" "$file"
done <"$kept/files"
