import { sh } from "../../../util/shell.js";

/** `FAMILY_is_inert NAME` succeeds if installing the staged package would replace its program and do nothing else. */
export const INERT = sh`apt_comes_alone() {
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
binary_is_inert() { :; }`;
