# Each family (apt, rpm, binary) has the same functions under its own prefix. find_owner picks the host's.
. lib/kubelet.sh
. lib/repository.sh
. lib/apt.sh
. lib/rpm.sh
. lib/binary.sh
kubernetes_packages="kubeadm kubelet kubectl kubernetes-cni cri-tools"
# Runs a command again, for up to ten minutes, while another program holds the package database.
when_unlocked() {
  tries=0
  until "$@" >"$work/output" 2>&1; do
    if [ $((tries += 1)) -gt 300 ] || ! grep -qE 'locked by|Could not get lock|transaction lock' "$work/output"; then
      cat "$work/output" >&2
      return 1
    fi
    [ "$tries" != 1 ] || echo "Waiting for another program to release the package database."
    sleep 2
  done
  cat "$work/output"
}
revision_of() {
  awk -v name="$1" -v version="$version" '
    { plain = $2; sub(/^[0-9]+:/, "", plain); sub(/-.*/, "", plain) }
    $1 == name && plain == version { print $2 }' "$stage/offers" | sort -V | tail -n 1 | grep . ||
    die "the repository does not offer $1 $version"
}
# Holds just the packages in holds, however the script ends. In the trap set -e is off, and a bare return gives the script's own status.
hold_at_exit() {
  trap 'code=$?; "${family}_hold" $holds || code=1; exit $code' EXIT
  trap 'exit 143' TERM
}
# install_staged NAME...: a repair finishes from the stage that is on record.
install_staged() {
  echo "$stage" >"$state/installing"
  sync "$state/installing"
  "${family}_install" "$@"
  rm "$state/installing"
}
use_proxy
