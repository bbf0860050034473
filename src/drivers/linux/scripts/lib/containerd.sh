# The host's containerd. Each family (apt, rpm, binary) has the same functions under its own prefix.
# shellcheck disable=SC2086,SC2046 # Lists of packages and their files are split into words.
. lib/install.sh
. lib/runtime.sh
version_in() { timeout 20 "$1" --version 2>/dev/null </dev/null | sed -n -E '1s/.*[ v]([0-9]+\.[0-9]+\.[0-9]+)([-+~ ].*)?$/\1/p'; }
containerd_unit() { systemctl show containerd -p "$1" | sed -n "s/^$1=//p"; }
apt_package_of() { dpkg-query -S "$(readlink -f "$1")" 2>/dev/null | sed -n '1s/:.*//p' | grep .; }
rpm_package_of() { rpm -qf "$1" >/dev/null 2>&1 && rpm -qf --qf '%{NAME}\n' "$1" | sed -n 1p; }
# Sets program, config and runc to their paths, and packages to those that own the two programs.
find_containerd() {
  start=$(containerd_unit ExecStart)
  program=$(printf '%s\n' "$start" | sed -n '1s/^{ path=\([^ ]*\) .*/\1/p')
  case $program in /*/containerd) ;; *) die "no systemd unit named containerd runs a program of that name" ;; esac
  config=$(printf '%s\n' "$start" | sed -n -E '1s/.* (--?config|-c)[= ]([^ ;]+).*/\2/p')
  : "${config:=/etc/containerd/config.toml}"
  pid=$(containerd_unit MainPID)
  runc=$(PATH=$(tr '\000' '\n' 2>/dev/null <"/proc/$pid/environ" | sed -n 's/^PATH=.*/&:/p' | cut -c 6-)$PATH && command -v runc) || runc=
  if package=$(apt_package_of "$program"); then owner=apt family=apt
  elif package=$(rpm_package_of "$program"); then
    family=rpm
    if has dnf; then owner=dnf; else owner=yum; fi
  else owner=binary family=binary package=
  fi
  runc_package=$(apt_package_of "$runc" || rpm_package_of "$runc") || runc_package=
  packages=$package
  [ -z "$package" ] || [ "${runc_package:-$package}" = "$package" ] || packages="$package $runc_package"
}
use_containerd_stage() { version=$1 stage=$state/stage/containerd-$1; }
# settings_sections NAME PROGRAM: fails if it refuses the configuration, and then complaint has its last words.
settings_sections() {
  [ -f "$config" ] || config=/dev/null
  complaint=$(timeout 30 "$2" --config "$config" config dump 2>&1 >/dev/null </dev/null) || return
  section "$1"; "$2" --config "$config" config dump 2>/dev/null
  section "$1-defaults"; "$2" config default 2>/dev/null
}
containerd_ctr() { timeout 30 "${program%/*}/ctr" --address "$socket" "$@"; }

# FAMILY_containerd_offers FOLDER: prints the versions on offer, and fails if there may be more.
apt_containerd_offers() {
  apt_keep_apart "$1"
  apt-get -c "$1/apt.conf" -q update >"$1/updated" 2>&1 || true
  apt-cache -c "$1/apt.conf" madison "$package" | awk '/Packages$/ { print $3 }'
  ! grep -E '^(E: |W: (Failed to fetch|GPG error))' "$1/updated" >&2
}
# The system's repositories and plugins, but none of its excludes or version locks.
containerd_dnf() {
  folder=$1
  shift
  if is_dnf5; then set -- --disable-plugin=versionlock --setopt='disable_excludes=*' --setopt=system_cachedir="$folder/cache" "$@"
  else set -- --disableplugin=versionlock --disableexcludes=all "$@"
  fi
  "$owner" -y --setopt=cachedir="$folder/cache" --setopt=logdir="$folder/log" --setopt=persistdir="$folder/persist" \
    --setopt='*.skip_if_unavailable=1' --setopt=keepcache=1 --setopt=install_weak_deps=0 --setopt=timeout=20 "$@"
}
rpm_containerd_offers() {
  containerd_dnf "$1" list --showduplicates "$package" >"$1/listed" 2>"$1/updated" || true
  rpm_offers "$1" | cut -d ' ' -f 2
  ! grep -E '^(Error|Ignoring repositories|>>> )' "$1/updated" >&2
}
archive_url() { echo "$mirror/containerd/containerd/releases/download/v$1/containerd-$1-linux-$(go_arch).tar.gz"; }
# A release's files come some time after its tag, so the newest tag of a series counts only once they are there.
binary_containerd_offers() {
  case $wanted in
    *.*.*) tags=$wanted ;;
    *)
      download "$mirror/containerd/containerd.git/info/refs?service=git-upload-pack" "$1/refs" || return
      tags=$(grep -aoE 'refs/tags/v[0-9]+\.[0-9]+\.[0-9]+$' "$1/refs" | cut -c 12- | sort -urV) ;;
  esac
  found=
  for tag in $tags; do
    case $tag. in "${found:--}".* | 0.* | 1.[0-5].*) continue ;; "${wanted:-$tag}".*) ;; *) continue ;; esac
    if download "$(archive_url "$tag").sha256sum" "$1/checksum"; then echo "$tag"; found=${tag%.*}; fi
  done
  [ -n "$found" ]
}
