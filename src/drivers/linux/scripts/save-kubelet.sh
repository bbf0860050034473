# kubelet.conf is left out: its certificate may be renewed meanwhile, and an old kubelet can use the new one.
version=$1 afresh=$2
set -e
. lib/kubelet.sh
kept=$state/kept/$version
[ ! -f "$kept/files" ] || $afresh || exit 0
require_kubelet
if [ ! -f "$kept/files" ]; then
  binary=$kubelet
  [ "$(version_of kubelet "$binary")" = "$version" ] || binary=/proc/$(unit_value MainPID)/exe
  [ "$binary" = "$kubelet" ] || [ "$(version_of kubelet "$binary")" = "$version" ] ||
    die "neither the installed kubelet nor the running one is $version"
  make_state
  rm -rf "$kept"
  mkdir -p "$kept/root"
  cp -L --reflink=auto "$binary" "$kept/kubelet"
fi
for file in $(unit_files) $(flag_values config) /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env \
  /var/lib/kubelet/instance-config.yaml; do
  [ ! -f "$file" ] || readlink -f "$file"
done | sort -u >"$kept/.files"
while IFS= read -r file; do cp -p --parents "$file" "$kept/root"; done <"$kept/.files"
find "$kept" -exec sync {} +
put_in_place "$kept/.files" "$kept/files"
