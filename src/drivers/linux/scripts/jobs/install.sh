. lib/job.sh
use_release "$1"
asked=$2 holds=$3 direction=$4
. lib/install.sh
require_kubelet
find_owner
hold_at_exit
"${family}_repair"
needed=
for name in $asked; do
  packaged=$("${family}_version" "$name")
  found=$packaged
  # After going back to a kept kubelet, its binary may be older than its package.
  if [ -z "$found" ] || { [ "$name" = kubelet ] && [ "$family" != binary ]; }; then found=$(binary_version "$name"); fi
  if [ "$direction" = forward ] && is_newer "$found" "$version"; then
    [ "$name" != kubelet ] || die "the installed kubelet is $found, and kuberoll does not downgrade it to $version"
    echo "$name stays at $found, which is newer."
  elif [ "$found" != "$version" ] || [ "$packaged" != "$version" ]; then
    needed="$needed $name"
  fi
done
# shellcheck disable=SC2086 # A list of names.
[ -z "$needed" ] || { require_staged; install_staged $needed; }
[ "$family" = binary ] || point_repository "$minor" "$direction"
