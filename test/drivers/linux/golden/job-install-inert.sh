set -e
export LC_ALL=C
work=$1
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
version=1.33.4 minor=33 stage=/var/lib/kuberoll/stage/1.33.4
# Here stands installers.sh.
find_kubelet || die "this host has no kubelet"
find_owner
hold_at_exit 

needed=
for name in kubeadm; do
  packaged=$("${family}_version" "$name")
  found=$packaged
  # After a rollback the kubelet's binary may be older than its package.
  if [ -z "$found" ] || { [ "$name" = kubelet ] && [ "$family" != binary ]; }; then found=$(binary_version "$name"); fi
  if is_newer "$found" "$version"; then
    [ "$name" != kubelet ] || die "the installed kubelet is $found, and kuberoll does not downgrade it to $version"
    echo "$name stays at $found, which is newer."
  elif [ "$found" != "$version" ] || [ "$packaged" != "$version" ]; then
    needed="$needed $name"
  fi
done
[ -z "$needed" ] || [ -e "$stage/ready" ] || die "$version has not been staged"
apt_comes_alone() {
  [ "$(apt-get -c "$stage/apt.conf" -s install --no-install-recommends --ignore-hold --allow-change-held-packages \
    "$1=$(revision_of "$1")" | awk '$1 ~ /^(Inst|Conf|Remv|Purg)$/ { print $2 }' | uniq)" = "$1" ]
}
apt_runs_nothing() {
  dpkg-deb --control "$deb" "$unpacked/control" || return 1
  for script in preinst postinst prerm postrm triggers; do
    [ ! -e "$unpacked/control/$script" ] && [ ! -e "/var/lib/dpkg/info/$1.$script" ] || return 1
  done
  # Another package, such as systemd, may have asked to be run whenever a file in some folder is written.
  ! cut -d ' ' -f 1 /var/lib/dpkg/triggers/File 2>/dev/null | grep -qxFf "$unpacked/installed"
}
other_paths() { grep -vE "^/usr/(bin/$1$|share/(doc|licenses)/)" | sort; }
apt_keeps_other_files() {
  dpkg-deb --fsys-tarfile "$deb" | tar -x -C "$unpacked/files" --exclude="./usr/bin/$1" || return 1
  while IFS= read -r path; do [ -d "$path" ] || echo "$path"; done <"$unpacked/installed" | other_paths "$1" >"$unpacked/others"
  (cd "$unpacked/files" && find . ! -type d) | cut -c 2- | other_paths "$1" | cmp -s - "$unpacked/others" || return 1
  while IFS= read -r path; do cmp -s "$unpacked/files$path" "$path" || return 1; done <"$unpacked/others"
}
apt_is_inert() {
  deb=$(echo "$stage/cache/archives/$1"_*.deb) unpacked=$work/$1
  mkdir -p "$unpacked/files" && dpkg-query -L "$1" >"$unpacked/installed" &&
    apt_comes_alone "$1" && apt_runs_nothing "$1" && apt_keeps_other_files "$1"
}
# systemd's own rpm reloads it whenever a package writes a unit file, as kubeadm's does.
rpm_is_inert() { [ "$1" = kubectl ]; }
binary_is_inert() { :; }
inert=
for name in $needed; do
  if "${family}_is_inert" "$name"; then inert="$inert $name"
  else echo "$name is left for later: its package may do more than replace its program."
  fi
done
[ -z "$inert" ] || install_staged $inert
