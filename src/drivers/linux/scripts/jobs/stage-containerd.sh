# shellcheck disable=SC2086,SC2046 # Lists of packages and their files are split into words.
. lib/job.sh
. lib/containerd.sh
use_containerd_stage "$1"
runc_version=$2 mirror=$3
make_state
mkdir -p "$stage"
exec 8<"$stage"
flock 8
# What is installed may be half the new one, and what is kept is the way back.
[ ! -e "$stage/begun" ] || exit 0
find_containerd

apt_fetch() {
  revision=$(package_revision)
  echo "$package=$revision${packages#"$package"}" >"$stage/wanted"
  apt-get -c "$stage/apt.conf" -q -y -o Debug::NoLocking=1 install --download-only --only-upgrade \
    --no-install-recommends --no-remove --allow-change-held-packages $(cat "$stage/wanted")
  dpkg-deb --fsys-tarfile "$stage/cache/archives/$package"_*.deb | tar -xO ".$(readlink -f "$program")" >"$stage/new/containerd"
}
package_revision() {
  "${family}_containerd_offers" "$stage" | grep -E "^([0-9]+:)?$(echo "$version" | sed 's/\./\\./g')([^0-9]|$)" | sort -V | tail -n 1 | grep . ||
    die "no repository offers $package $version"
}
# rpm_fetch_to FOLDER VERB PACKAGE...
rpm_fetch_to() {
  into=$1 verb=$2
  shift 2
  mkdir -p "$into"
  is_dnf5 || set -- --downloaddir="$into" "$@"
  containerd_dnf "$stage" "$verb" --downloadonly "$@" || return
  find "$stage/cache" -name '*.rpm' -exec mv -t "$into" {} +
  # Only dnf 4 looks at signatures when it downloads.
  rpm -qi "$package" | grep -q '^Signature *: (none)' || for file in "$into"/*.rpm; do
    rpm -K "$file" | grep -qE ': .*(signatures|pgp|gpg)( md5)? OK$' || die "${file##*/} is not signed by a key that rpm trusts"
  done
}
rpm_fetch() {
  revision=$(package_revision)
  rpm_fetch_to "$stage/rpms" upgrade "$package-$revision" ${packages#"$package"}
  rpm_extract ".$(readlink -f "$program")" "$stage/rpms/$package"-[0-9]*.rpm >"$stage/new/containerd"
}
# fetch_verified ADDRESS CHECKSUMS_ADDRESS
fetch_verified() {
  name=${1##*/}
  { download "$2" "$work/checksums" && download "$1" "$work/$name"; } || die "$name could not be downloaded"
  expected=$(awk -v name="$name" '$2 == name || $2 == "*" name { print $1 }' "$work/checksums") found=$(sha256sum <"$work/$name" | cut -c 1-64)
  [ "$found" = "$expected" ] || die "$name has the SHA-256 $found, but should have ${expected:-one in ${2##*/}}"
}
binary_fetch() {
  fetch_verified "$(archive_url "$version")" "$(archive_url "$version").sha256sum"
  tar -xzf "$work/$name" -C "$stage/new" --no-same-owner --strip-components=1
  if [ -z "$runc" ] || [ -n "$runc_package" ]; then echo "runc is not a bare binary here, so it stays."; return; fi
  if [ -z "$runc_version" ]; then
    download "$mirror/containerd/containerd/raw/v$version/script/setup/runc-version" "$work/runc-version" ||
      die "could not read which runc goes with containerd $version: name one with -e runc_version=VERSION"
    runc_version=$(tr -cd 0-9. <"$work/runc-version")
  fi
  if ! is_newer "$runc_version" "$(version_in "$runc")"; then echo "runc stays at $(version_in "$runc")."; return; fi
  release=$mirror/opencontainers/runc/releases/download/v$runc_version
  fetch_verified "$release/runc.$(go_arch)" "$release/runc.sha256sum"
  install -m 755 "$work/$name" "$stage/new/runc"
  [ "$(version_in "$stage/new/runc")" = "$runc_version" ] || die "runc $runc_version does not run on this host"
}

# keep_files NAME: copies the files that are named on standard input, but for folders.
keep_files() {
  while IFS= read -r file; do
    [ -f "$file" ] || { [ -L "$file" ] && [ ! -d "$file" ]; } || continue
    mkdir -p "$stage/kept/$1${file%/*}"
    cp -a --reflink=auto "$file" "$stage/kept/$1$file"
  done
}
# A distribution soon drops an old version, so each package is kept as a tree from which it can be built again.
# Its configuration files are left out: dpkg would take the host's edits for the package's own, and overwrite them one day.
apt_keep() {
  for name in $packages; do
    dpkg-query -W -f '${Conffiles}\n' "$name" | awk '{ print $1 }' >"$work/conffiles"
    dpkg-query -L "$name" | grep ^/ | grep -vxFf "$work/conffiles" | keep_files "$name"
    mkdir -m 755 "$stage/kept/$name/DEBIAN"
    dpkg-query -s "$name" | awk '!/^ / { skip = /^(Status|Conffiles|Config-Version):/ } !skip' >"$stage/kept/$name/DEBIAN/control"
    for file in $(dpkg-query --control-path "$name"); do cp -p "$file" "$stage/kept/$name/DEBIAN/${file##*.}"; done
  done
}
rpm_keep() {
  rpm -ql $packages | grep -E '/s?bin/' | keep_files programs
  [ -d "$stage/old-rpms" ] && [ "$(rpm -qp "$stage"/old-rpms/*.rpm | sort)" = "$(rpm -q $packages | sort)" ] && return
  rm -rf "$stage/old-rpms"
  (rpm_fetch_to "$stage/old-rpms" reinstall $packages) ||
    echo "No repository offers the installed $packages, so going back would put back only the programs."
}
binary_keep() {
  for file in "$stage"/new/*; do
    if [ "${file##*/}" = runc ]; then readlink -f "$runc"; else readlink -f "${program%/*}/${file##*/}"; fi
  done | keep_files programs
}

if [ ! -e "$stage/ready" ] || [ "$(cat "$stage/asked")" != "$owner $runc_version" ]; then
  find "$stage" -mindepth 1 -delete
  echo "$owner $runc_version" >"$stage/asked"
  mkdir "$stage/new"
  "${family}_fetch"
  chmod 755 "$stage/new/containerd"
  if [ "$(version_in "$stage/new/containerd")" != "$version" ]; then
    "$stage/new/containerd" --version >&2 || true
    die "$stage/new/containerd does not run as $version. Is the host's libc new enough, and is $state mounted without noexec?"
  fi
fi
rm -rf "$stage/ready" "$stage/kept"
"${family}_keep"
printf '%s\n' "$owner $family $program" "$config" "$packages" >"$stage/found"
echo "$runc" >"$stage/runc-path"
find "$stage" -type f ! -name lock -exec sync {} +
: >"$stage/ready"
