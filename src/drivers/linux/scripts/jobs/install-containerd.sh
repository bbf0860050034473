# shellcheck disable=SC2046 # A list of packages.
. lib/job.sh
. lib/containerd-change.sh
use_containerd_stage "$1"
apt_put_staged() {
  echo "$stage" >"$state/installing"
  apt_repair
  keeping_config -c "$stage/apt.conf" install --no-download --only-upgrade --no-install-recommends --no-remove \
    --allow-change-held-packages $(cat "$stage/wanted")
  rm "$state/installing"
}
rpm_put_staged() { when_unlocked rpm -Uv --define '_flush_io 1' --replacepkgs "$stage"/rpms/*.rpm; }
# Only the programs that the host has, and the daemon last: its version then speaks for them all.
binary_put_staged() {
  for file in "$stage"/new/*; do
    case ${file##*/} in
      containerd) continue ;;
      runc) place=$(cat "$stage/runc-path") ;;
      *) place=${program%/*}/${file##*/} ;;
    esac
    [ ! -f "$place" ] || put_program "$file" "$place"
  done
  put_program "$stage/new/containerd" "$program"
}
since=$(date +%s)
begin_change
"${family}_put_staged"
restart_containerd "$since"
