set -e
export LC_ALL=C
work=$1
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
version=1.32.3 minor=32 stage=/var/lib/kuberoll/stage/1.32.3
kept=$state/kept/$version
[ -f "$kept/files" ] || die "no kubelet $version has been kept"
# Here stands installers.sh.
find_kubelet || die "this host has no kubelet"
find_owner
hold_at_exit kubelet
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
