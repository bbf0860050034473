. lib/job.sh
. lib/containerd-change.sh
use_containerd_stage "$1"
[ -e "$stage/begun" ] || exit 0
apt_put_kept() {
  (apt_repair) || true
  for name in $packages; do dpkg-deb -Znone --build "$stage/kept/$name" "$work/$name.deb" || return; done
  when_unlocked dpkg --force-confdef --force-confold --install "$work"/*.deb && rm -f "$state/installing"
}
rpm_put_kept() { when_unlocked rpm -Uv --define '_flush_io 1' --replacepkgs --oldpackage "$stage"/old-rpms/*.rpm; }
binary_put_kept() { :; }
since=$(date +%s)
begin_change
"${family}_put_kept" || echo "The earlier package could not be installed, so only its programs go back." >&2
for tree in "$stage"/kept/*; do
  find "$tree" -type f -perm -u+x ! -path "$tree/DEBIAN/*" -printf '/%P\n' >"$work/programs"
  while IFS= read -r file; do put_program "$tree$file" "$file"; done <"$work/programs"
done
restart_containerd "$since"
rm "$stage/begun"
