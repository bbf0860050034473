# dnf 4, dnf 5 or yum with repositories, cache and logs of our own. Excludes and version locks do not apply there.
# shellcheck disable=SC2086 # Lists of packages and their files are split into words.
. lib/version-locks.sh
. lib/rpm-keys.sh
is_dnf5() { case $(readlink -f "$(command -v dnf)") in */dnf5) return 0 ;; *) return 1 ;; esac; }
# private_dnf FOLDER ARGUMENT...
private_dnf() {
  folder=$1
  shift
  if [ "$owner" = yum ]; then set -- --noplugins --disableexcludes=all --setopt=logfile="$folder/log/yum.log" "$@"
  elif is_dnf5; then set -- --no-plugins --setopt='disable_excludes=*' --setopt=system_cachedir="$folder/cache" "$@"
  else set -- --noplugins --disableexcludes=all "$@"
  fi
  "$owner" -y --setopt=reposdir="$folder/repos" --setopt=cachedir="$folder/cache" --setopt=logdir="$folder/log" \
    --setopt=persistdir="$folder/persist" --setopt=keepcache=1 --setopt=install_weak_deps=0 --setopt=timeout=20 "$@"
}
# rpm_prepare FOLDER MINOR
rpm_prepare() {
  require_repository "$2"
  mkdir -p "$1/repos" "$1/log" "$1/persist"
  { entry_for "$2" | grep -v '^skip_if_unavailable'; echo skip_if_unavailable=0; } >"$1/repos/kuberoll.repo"
  private_dnf "$1" list --showduplicates kubeadm kubelet kubectl >"$1/listed"
}
# rpm_offers FOLDER: prints "name version" for each package on offer.
rpm_offers() {
  awk -v machine="$(uname -m)" '
    /^Available/ { available = 1 }
    available && sub("[.]" machine "$", "", $1) { print $1, $2 }' "$1/listed"
}
rpm_version() { [ "$(rpm -q "$1" | grep -c "^$1-")" != 1 ] || rpm -q --qf '%{VERSION}\n' "$1"; }
rpm_download() {
  # Packages from a local folder never pass through the cache, except with dnf 5, which has no such flag.
  case $repo_url in file:*) is_dnf5 || set -- --downloaddir="$stage/rpms" ;; esac
  for verb in install reinstall downgrade; do
    wanted=$(sed -n "s/^$verb //p" "$work/wanted")
    [ -z "$wanted" ] || private_dnf "$stage" "$verb" --downloadonly "$@" $wanted || return
  done
}
# rpm_stage NAME...
rpm_stage() {
  rpm_prepare "$stage" "$minor"
  rpm_offers "$stage" >"$stage/offers"
  if rpm_heeds_expiry; then rpm_renew_keys "$stage"; fi
  for name; do
    revision=$(revision_of "$name")
    if rpm -q "$name-$revision" >/dev/null; then verb=reinstall
    elif is_newer "$(rpm_version "$name")" "$version"; then verb=downgrade
    else verb=install
    fi
    echo "$verb $name-$revision"
  done >"$work/wanted"
  if ! rpm_download; then
    echo "Trying again with the system's other repositories, for a dependency that they may hold."
    for file in /etc/yum.repos.d/*.repo; do [ "$file" = "$repo_file" ] || cp "$file" "$stage/repos/system-${file##*/}"; done
    rpm_download
  fi
  mkdir -p "$stage/rpms"
  find "$stage/cache" -name '*.rpm' -exec mv -t "$stage/rpms" {} +
  if ! grep -qiE '^gpgcheck *= *(0|no|false)' "$stage/repos/kuberoll.repo"; then
    for file in "$stage"/rpms/*.rpm; do
      rpm -K "$file" | grep -qE ': .*(signatures|pgp|gpg)( md5)? OK$' || die "${file##*/} is not signed by a key that rpm trusts"
    done
  fi
  sync "$stage"/rpms/*.rpm
}
# rpm_extract PATH PACKAGE_FILE
rpm_extract() {
  if has cpio; then rpm2cpio "$2" | cpio -i --quiet --to-stdout "$1"
  elif rpm2archive --help 2>&1 </dev/null | grep -q nocompression; then rpm2archive -n - <"$2" | tar -xO "$1"
  else rpm2archive - <"$2" | tar -xzO "$1"
  fi
}
rpm_unpack() { rpm_extract "./usr/bin/$1" "$stage/rpms/$1"-[0-9]*.rpm; }
# rpm_put FOLDER NAME...: dependencies come along only when these packages need them.
rpm_put() {
  folder=$1 files=
  shift
  for name; do files="$files $(echo "$folder/$name"-[0-9]*.rpm)"; done
  if rpm -U --test --replacepkgs --oldpackage $files 2>&1 | grep -q 'Failed dependencies'; then
    files="$files $(find "$folder" -name '*.rpm' ! -name 'kubeadm-[0-9]*' ! -name 'kubelet-[0-9]*' ! -name 'kubectl-[0-9]*')"
  fi
  # Unlike dpkg, rpm records a package as installed without flushing its files, unless it is told to.
  when_unlocked rpm -Uv --define '_flush_io 1' --replacepkgs --oldpackage $files
  # What an rpm that was killed had half unpacked.
  for name; do rm -f "/usr/bin/$name;"*; done
}
rpm_install() { rpm_put "$stage/rpms" "$@"; }
rpm_repair() {
  for twice in $(rpm -q --qf '%{NAME}\n' $kubernetes_packages | sort | uniq -d); do
    set -- "$(cat "$state/installing" 2>/dev/null)/rpms/$twice"-[0-9]*.rpm
    if [ -f "$1" ]; then rpm_put "${1%/*}" "$twice"; fi
    # The newer one is on record only once all its files are in place.
    for older in $(rpm -q "$twice" | sort -V | sed '$d'); do when_unlocked rpm -e --noscripts "$older"; done
  done
  if has yum-complete-transaction && ls /var/lib/yum/transaction-all* >/dev/null 2>&1; then yum-complete-transaction -y; fi
}
# rpm_hold NAME...: of the lockable, locks just these, at the installed version.
rpm_hold() {
  [ $# -gt 0 ] || [ -n "$(rpm_held)" ] || return 0
  if [ "$owner" = dnf ] && is_dnf5; then
    for name in $(rpm_held); do dnf -q --disablerepo='*' versionlock delete "$name" || return 1; done
    [ $# = 0 ] || dnf -q --disablerepo='*' versionlock add "$@" || return 1
    return 0
  fi
  if [ "$owner" = dnf ]; then list=${version_locks% *} format='%{NAME}-%{EPOCHNUM}:%{VERSION}-%{RELEASE}.*\n'
  else list=${version_locks#* } format='%{EPOCHNUM}:%{NAME}-%{VERSION}-%{RELEASE}.*\n'
  fi
  mkdir -p "${list%/*}"
  {
    grep -svE "^([0-9]+:)?($lockable)-[0-9]" "$list" || true
    for name; do if rpm -q "$name" >/dev/null; then rpm -q --qf "$format" "$name"; fi; done
  } | cat >"$list.kuberoll" || return 1
  put_in_place "$list.kuberoll" "$list"
}
