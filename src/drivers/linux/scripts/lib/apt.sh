# apt with sources, lists and archives of our own, so that the system's are neither needed nor changed.
# shellcheck disable=SC2086,SC2016 # Lists of packages are split into words, and $0 is the inner shell's.
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 APT_LISTCHANGES_FRONTEND=none
# apt_keep_apart FOLDER: writes an apt.conf with which apt's lists and archives lie there.
apt_keep_apart() {
  mkdir -p "$1/lists/partial" "$1/cache/archives/partial"
  cat >"$1/apt.conf" <<CONF
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Dir::State::lists "$1/lists";
Dir::Cache "$1/cache";
Dir::Cache::archives "$1/cache/archives";
Dir::Cache::pkgcache "";
Dir::Cache::srcpkgcache "";
Acquire::Languages "none";
Acquire::Retries "2";
Acquire::http::Timeout "20";
APT::Keep-Downloaded-Packages "true";
APT::Sandbox::User "root";
CONF
}
# apt_prepare FOLDER MINOR
apt_prepare() {
  require_repository "$2"
  apt_keep_apart "$1"
  mkdir -p "$1/sources"
  # apt reads packages from a file: address in place, but fetches them from the same address under copy:.
  entry_for "$2" | sed 's, file:/, copy:/,' >"$1/sources/kuberoll.${repo_file##*.}"
  cat >>"$1/apt.conf" <<CONF
#clear APT::Default-Release;
Dir::Etc::sourcelist "/dev/null";
Dir::Etc::sourceparts "$1/sources";
Acquire::EnableSrvRecords "false";
APT::Update::Error-Mode "any";
CONF
  apt-get -c "$1/apt.conf" -q update >&2
}
# apt_offers FOLDER: prints "name version" for each package on offer.
apt_offers() { apt-cache -c "$1/apt.conf" madison kubeadm kubelet kubectl | awk '{ print $1, $3 }'; }
apt_download() {
  apt-get -c "$stage/apt.conf" -q -y -o Debug::NoLocking=1 install --download-only --reinstall \
    --no-install-recommends --no-remove --ignore-hold --allow-change-held-packages --allow-downgrades "$@"
}
# apt_select NAME...: sets wanted to those packages, each at its revision.
apt_select() {
  wanted=
  for name; do wanted="$wanted $name=$(revision_of "$name")"; done
}
# apt_stage NAME...
apt_stage() {
  apt_prepare "$stage" "$minor"
  apt_offers "$stage" >"$stage/offers"
  apt_select "$@"
  if ! apt_download $wanted; then
    echo "Trying again with the system's other repositories, for a dependency that they may hold."
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources; do
      [ ! -f "$file" ] || [ "$file" = "$repo_file" ] || cp "$file" "$stage/sources/system-${file##*/}"
    done
    apt-get -c "$stage/apt.conf" -q update || true
    apt_download $wanted
  fi
  find "$stage" -type f ! -name lock -exec sync {} +
}
# apt_unpack NAME: prints the program that is in the staged package.
apt_unpack() { dpkg-deb --fsys-tarfile "$stage/cache/archives/$1"_*.deb | tar -xO "./usr/bin/$1"; }
apt_version() {
  dpkg-query -W -f '${db:Status-Abbrev}${Version}\n' "$1" 2>/dev/null | sed -n 's/^.i \([0-9]*:\)\{0,1\}\([0-9.]*\).*/\2/p'
}
apt_broken() { dpkg-query -W -f '${db:Status-Abbrev}|${binary:Package}\n' | sed -n 's/^\(.H.\|..R\)|//p'; }
apt_is_interrupted() {
  [ -n "$(ls /var/lib/dpkg/updates)" ] || dpkg-query -W -f '${db:Status-Abbrev}\n' | grep -q '^.[HUFWt]\|^..R'
}
keeping_config() { apt-get -q -y -o DPkg::Lock::Timeout=600 -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold "$@"; }
apt_repair() {
  apt_is_interrupted || return 0
  when_unlocked dpkg --force-confdef --force-confold --configure -a || true
  for name in $(apt_broken); do
    set -- "$(cat "$state/installing" 2>/dev/null)/cache/archives/${name%:*}"_*.deb
    if [ -f "$1" ]; then when_unlocked dpkg --force-confdef --force-confold --unpack "$1"
    else keeping_config install --reinstall --no-remove "$name"
    fi
  done
  when_unlocked dpkg --force-confdef --force-confold --configure -a || keeping_config install --fix-broken --no-remove
  if apt_is_interrupted; then die "dpkg still has unfinished packages: $(dpkg --audit)"; fi
}
# apt_install NAME...
apt_install() {
  # A dependency that is upgraded loses its hold too, so those holds are on record until they are back.
  if [ ! -f "$state/other-holds" ]; then
    dpkg --get-selections | awk '$2 == "hold" && $1 !~ /^kube(adm|let|ctl)$/' >"$state/.other-holds"
    put_in_place "$state/.other-holds" "$state/other-holds"
  fi
  apt_select "$@"
  keeping_config -c "$stage/apt.conf" install --no-download --reinstall --no-install-recommends --no-remove \
    --ignore-hold --allow-change-held-packages --allow-downgrades $wanted
}
# apt_hold NAME...: of the three, holds just these.
apt_hold() {
  dpkg --get-selections kubeadm kubelet kubectl 2>/dev/null | while read -r name selection; do
    case " $* " in
      *" $name "*) [ "$selection" = hold ] || echo "$name hold" ;;
      *) [ "$selection" != hold ] || echo "$name install" ;;
    esac
  done | cat >"$work/selections" || return 1
  [ ! -f "$state/other-holds" ] || cat "$state/other-holds" >>"$work/selections" || return 1
  [ ! -s "$work/selections" ] || when_unlocked sh -c 'dpkg --set-selections <"$0"' "$work/selections" || return 1
  rm -f "$state/other-holds"
}
