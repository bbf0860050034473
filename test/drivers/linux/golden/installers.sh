# Sets unit to what systemd says of the kubelet, and kubelet to its binary.
find_kubelet() {
  unit=$(systemctl show kubelet -p MainPID,ActiveState,ExecStart,Environment,EnvironmentFiles,FragmentPath,DropInPaths 2>/dev/null) || true
  kubelet=${unit#*ExecStart=\{ path=}
  kubelet=${kubelet%% *}
  case $kubelet in /*/kubelet) [ ! -f "$kubelet" ] || return 0 ;; esac
  kubelet=$(command -v kubelet)
}
unit_value() { printf '%s\n' "$unit" | sed -n "s/^$1=//p"; }
unit_files() {
  printf '%s\n' "$unit" | sed -n -e 's/^EnvironmentFiles\{0,1\}=-\{0,1\}\(.*\) (.*/\1/p' -e 's/^FragmentPath=//p' -e 's/^DropInPaths=//p'
}
# Every value that the process, its unit or its environment files give to a flag.
flag_values() {
  {
    tr '\000' ' ' <"/proc/$(unit_value MainPID)/cmdline" || true
    printf '\n%s\n' "$unit"
    cat $(unit_files) </dev/null || true
  } 2>/dev/null | grep -v '^#' | grep -oE -e "--$1[= ][^ \"']+" | cut -c "$((${#1} + 4))-"
}
# Sets owner to apt, dnf, yum or binary, and family to the prefix of the functions that deal with it.
find_owner() {
  real=$(readlink -f "$kubelet")
  if has dpkg-query && grep -qsxF "$real" /var/lib/dpkg/info/kubelet.list; then owner=apt family=apt
  elif has rpm && rpm -qf "$real" >/dev/null 2>&1; then
    family=rpm
    if has dnf; then owner=dnf; else owner=yum; fi
  else owner=binary family=binary
  fi
}
path_of() {
  if [ -f "${kubelet%/*}/$1" ]; then echo "${kubelet%/*}/$1"; else command -v "$1"; fi
}
# version_of NAME FILE
version_of() {
  case $1 in
    kubelet) timeout 20 "$2" --version ;;
    kubeadm) timeout 20 "$2" version -o short ;;
    kubectl) KUBECONFIG=/dev/null timeout 20 "$2" version --client ;;
  esac 2>/dev/null </dev/null | sed -n '1s/^[^.]*v\([0-9]*\.[0-9]*\.[0-9]*\).*/\1/p'
}
is_newer() { [ "$1" != "$2" ] && [ "$(printf '%s\n' "$1" "$2" | sort -V | tail -n 1)" = "$1" ]; }
# use_environment REGEX: exports the variables of those names. PATH stays as the login and sudo left it.
use_environment() {
  while IFS='=' read -r variable_name variable_value; do
    variable_value=${variable_value#[\"\']}
    case $variable_name in '' | PATH) ;; *) export "$variable_name=${variable_value%[\"\']}" ;; esac
  done <<VARIABLES
$(sed -n -E "s/^[[:blank:]]*(export +)?(($1)=.*)/\2/p" /etc/environment 2>/dev/null)
VARIABLES
}
use_proxy() { use_environment '(https?|no|all)_proxy|(HTTPS?|NO|ALL)_PROXY'; }
apt_entries() {
  set --
  for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources; do
    [ ! -f "$file" ] || set -- "$@" "$file"
  done
  awk -v OFS='\t' '
    function flush() {
      if (url != "" && binary && !off) print first, last, url, suite, key, file
      url = ""; suite = key = "-"; first = binary = off = 0
    }
    FNR == 1 { flush(); file = FILENAME }
    { sub(/\r$/, "") }
    /^[ \t]*#/ { next }
    file ~ /\.list$/ {
      if ($1 != "deb") next
      if (match($0, /signed-by=[^] ,]+/)) key = substr($0, RSTART + 10, RLENGTH - 10)
      sub(/\[[^]]*\]/, " ")
      url = $2; suite = $3; first = last = FNR; binary = 1
      flush()
      next
    }
    NF == 0 { flush(); next }
    { if (!first) first = FNR; last = FNR; field = tolower($1) }
    field == "types:" { binary = ($0 " ") ~ /[ \t]deb[ \t]/ }
    field == "uris:" { url = $2 }
    field == "suites:" { suite = $2 }
    field == "enabled:" { off = tolower($2) ~ /^(no|false|0)$/ }
    field == "signed-by:" { key = $2 ~ /^\// ? $2 : "inline" }
    END { flush() }' "$@" </dev/null
}
rpm_entries() {
  set --
  for file in /etc/yum.repos.d/*.repo; do [ ! -f "$file" ] || set -- "$@" "$file"; done
  awk -v OFS='\t' '
    function flush() { if (url != "" && !off) print first, last, url, id, "-", file; url = ""; off = 0 }
    FNR == 1 { flush() }
    { sub(/\r$/, "") }
    /^\[/ { flush(); file = FILENAME; first = FNR; id = substr($1, 2, length($1) - 2) }
    { last = FNR; value = $0; sub(/^[^=]*=[ \t]*/, "", value); sub(/[ \t,].*/, "", value) }
    /^baseurl[ \t]*=/ { url = value }
    /^enabled[ \t]*=/ { off = tolower(value) ~ /^(no|false|0)$/ }
    END { flush() }' "$@" </dev/null
}
# Names the repositories whose cached lists have a kubelet, for mirrors whose address gives nothing away.
apt_offering() { grep -lsx 'Package: kubelet' /var/lib/apt/lists/*Packages; }
rpm_offering() { find /var/cache/dnf /var/cache/libdnf5 -maxdepth 3 -name '*.solv' -exec grep -l kubeadm {} + 2>/dev/null; }
# Puts a rank and the minor, or "-", before each entry that may be the one. The best comes first.
ranked_entries() {
  "${family}_entries" | OFFERING=$1 awk -F '\t' -v OFS='\t' '
    function plain(text) { gsub(/%[0-9a-f][0-9a-f]|[^A-Za-z0-9\n]/, "", text); return text }
    {
      place = $3 " " $4 " "; words = tolower(place $6); minor = "-"
      address = $3; sub(/^[a-z]*:\/*([^\/]*@)?/, "", address)
      if (match(place, /[\/:_ -]v?1\.[0-9]+[\/ ]/)) {
        minor = substr(place, RSTART, RLENGTH - 1); sub(/.*\./, "", minor)
      }
      if (tolower(place) ~ /cri-?o|kubic/) next
      offers = index(plain(ENVIRON["OFFERING"]), plain($6 ~ /\.repo$/ ? $4 "solv" : address))
      if (minor != "-" && (offers || words ~ /k8s|kube|core:?\/stable/)) print 3, minor, $0
      else if (offers) print 2, minor, $0
      else if (words ~ /k8s|kubernetes/) print 1, minor, $0
    }' | sort -s -k1,1nr -k2,2nr
}
# find_repository [MINOR]: sets the repo_ variables, to that minor's own entry if it has one.
find_repository() {
  entries=$(ranked_entries "")
  case $entries in 3*) ;; *) entries=$(ranked_entries "$("${family}_offering")") ;; esac
  [ -n "$entries" ] || return 1
  entry=$(printf '%s\n' "$entries" | awk -v minor="${1-}" 'NR == 1 || $2 == minor { best = $0 } END { print best }')
  IFS=$(printf '\t') read -r repo_rank repo_minor repo_first repo_last repo_url repo_suite repo_key repo_file <<ENTRY
$entry
ENTRY
}
# retarget MINOR: prints the repository's file with its entry moved to that minor.
retarget() {
  sed -E "$repo_first,$repo_last"'s,([/:_ -]v?)1\.'"$repo_minor"'([/[:space:]]|$),\11.'"$1"'\2,g' "$repo_file"
}
entry_for() { retarget "$1" | sed -n "$repo_first,${repo_last}p"; }
require_repository() { find_repository "$1" || die "no enabled $owner repository offers the Kubernetes packages"; }
# point_repository MINOR forward|back
point_repository() {
  find_repository "$1" || return 0
  case $repo_minor in - | "$1") return 0 ;; esac
  [ "$2" = back ] || [ "$repo_minor" -lt "$1" ] || return 0
  repo_real=$(readlink -f "$repo_file")
  repo_new=${repo_real%/*}/.kuberoll.bak
  cp -p "$repo_real" "$repo_new"
  retarget "$1" >"$repo_new"
  put_in_place "$repo_new" "$repo_real"
}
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
# apt_stage NAME...
apt_stage() {
  apt_prepare "$stage" "$minor"
  apt_offers "$stage" >"$stage/offers"
  wanted=
  for name; do
    revision=$(revision_of "$name")
    wanted="$wanted $name=$revision"
  done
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
apt_unpack_kubeadm() { dpkg-deb --fsys-tarfile "$stage"/cache/archives/kubeadm_*.deb | tar -xO ./usr/bin/kubeadm >"$stage/kubeadm"; }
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
  patiently dpkg --force-confdef --force-confold --configure -a || true
  for name in $(apt_broken); do
    set -- "$(cat "$state/installing" 2>/dev/null)/cache/archives/${name%:*}"_*.deb
    if [ -f "$1" ]; then patiently dpkg --force-confdef --force-confold --unpack "$1"
    else keeping_config install --reinstall --no-remove "$name"
    fi
  done
  patiently dpkg --force-confdef --force-confold --configure -a || keeping_config install --fix-broken --no-remove
  if apt_is_interrupted; then die "dpkg still has unfinished packages: $(dpkg --audit)"; fi
}
# apt_install NAME...
apt_install() {
  # A dependency that is upgraded loses its hold too, so those holds are on record until they are back.
  if [ ! -f "$state/other-holds" ]; then
    dpkg --get-selections | awk '$2 == "hold" && $1 !~ /^kube(adm|let|ctl)$/' >"$state/.other-holds"
    put_in_place "$state/.other-holds" "$state/other-holds"
  fi
  wanted=
  for name; do
    revision=$(revision_of "$name")
    wanted="$wanted $name=$revision"
  done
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
  [ ! -s "$work/selections" ] || patiently sh -c 'dpkg --set-selections <"$0"' "$work/selections" || return 1
  rm -f "$state/other-holds"
}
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
    available && split($1, part, ".") == 2 && part[2] == machine { print part[1], $2 }' "$1/listed"
}
version_locks="/etc/dnf/plugins/versionlock.list /etc/yum/pluginconf.d/versionlock.list"
rpm_held() {
  cat $version_locks /etc/dnf/versionlock.toml 2>/dev/null |
    sed -n -E 's/^([0-9]+:|name *= *")?(kubeadm|kubelet|kubectl)(-[0-9]|").*/\2/p' | sort -u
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
rpm_unpack_kubeadm() {
  set -- "$stage"/rpms/kubeadm-[0-9]*.rpm
  if has cpio; then rpm2cpio "$1" | cpio -i --quiet --to-stdout ./usr/bin/kubeadm
  elif rpm2archive --help 2>&1 </dev/null | grep -q nocompression; then rpm2archive -n - <"$1" | tar -xO ./usr/bin/kubeadm
  else rpm2archive - <"$1" | tar -xzO ./usr/bin/kubeadm
  fi >"$stage/kubeadm"
}
# rpm_put FOLDER NAME...: dependencies come along only when these packages need them.
rpm_put() {
  folder=$1 files=
  shift
  for name; do files="$files $(echo "$folder/$name"-[0-9]*.rpm)"; done
  if rpm -U --test --replacepkgs --oldpackage $files 2>&1 | grep -q 'Failed dependencies'; then
    files="$files $(find "$folder" -name '*.rpm' ! -name 'kubeadm-[0-9]*' ! -name 'kubelet-[0-9]*' ! -name 'kubectl-[0-9]*')"
  fi
  # Unlike dpkg, rpm records a package as installed without flushing its files, unless it is told to.
  patiently rpm -Uv --define '_flush_io 1' --replacepkgs --oldpackage $files
  # What an rpm that was killed had half unpacked.
  for name; do rm -f "/usr/bin/$name;"*; done
}
rpm_install() { rpm_put "$stage/rpms" "$@"; }
rpm_repair() {
  for twice in $(rpm -q --qf '%{NAME}\n' $kubernetes_packages | sort | uniq -d); do
    set -- "$(cat "$state/installing" 2>/dev/null)/rpms/$twice"-[0-9]*.rpm
    if [ -f "$1" ]; then rpm_put "${1%/*}" "$twice"; fi
    # The newer one is on record only once all its files are in place.
    for older in $(rpm -q "$twice" | sort -V | sed '$d'); do patiently rpm -e --noscripts "$older"; done
  done
  if has yum-complete-transaction && ls /var/lib/yum/transaction-all* >/dev/null 2>&1; then yum-complete-transaction -y; fi
}
# rpm_hold NAME...: of the three, locks just these, at the installed version.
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
    grep -svE '^([0-9]+:)?kube(adm|let|ctl)-[0-9]' "$list" || true
    for name; do if rpm -q "$name" >/dev/null; then rpm -q --qf "$format" "$name"; fi; done
  } | cat >"$list.kuberoll" || return 1
  put_in_place "$list.kuberoll" "$list"
}
# download URL FILE
download() {
  if has curl; then
    printf 'url = "%s"\n' "$1" | curl -q -fsSL -K - --retry 2 --connect-timeout 10 --speed-limit 1 --speed-time 60 -o "$2"
  elif has wget; then printf '%s\n' "$1" | wget -nv --no-hsts --tries=3 --timeout=60 -i - -O "$2"
  else die "this host has neither curl nor wget"
  fi
}
binary_folder() {
  case $(uname -m) in x86_64) arch=amd64 ;; aarch64) arch=arm64 ;; armv*) arch=arm ;; *) arch=$(uname -m) ;; esac
  echo "$releases/v$1/bin/linux/$arch"
}
# binary_stage NAME...
binary_stage() {
  for name; do
    if [ -n "$releases" ]; then
      from=$stage
      download "$(binary_folder "$version")/$name.sha256" "$from/$name.sha256" || die "$name $version could not be downloaded"
      download "$(binary_folder "$version")/$name" "$from/$name" || die "$name $version could not be downloaded"
    else
      from=$stage/pushed
      if [ "$name" = kubectl ] && [ ! -f "$from/$name" ] && ! path_of kubectl >/dev/null; then continue; fi
      [ -f "$from/$name" ] && [ -f "$from/$name.sha256" ] || die "$name and $name.sha256 have not both been pushed"
    fi
    expected=$(cut -c 1-64 "$from/$name.sha256") found=$(sha256sum <"$from/$name" | cut -c 1-64)
    [ "$found" = "$expected" ] || die "$name $version has the SHA-256 $found, but should have $expected"
    [ "$from" = "$stage" ] || ln -f "$from/$name" "$stage/$name"
    chmod 755 "$stage/$name"
    sync "$stage/$name"
  done
}
binary_unpack_kubeadm() { :; }
# replace_binary SOURCE FILE: a rename, so that FILE is whole at every moment, and may be running.
replace_binary() {
  new=${2%/*}/.${2##*/}.kuberoll
  cp --reflink=auto "$1" "$new" || { rm -f "$new"; return 1; }
  if [ -f "$2" ]; then chown --reference="$2" "$new"; chmod --reference="$2" "$new"; else chmod 755 "$new"; fi
  put_in_place "$new" "$2"
  if has restorecon; then restorecon "$2" || true; fi
}
binary_install() {
  for name; do replace_binary "$stage/$name" "$(path_of "$name" || echo "${kubelet%/*}/$name")"; done
}
binary_version() { version_of "$1" "$(path_of "$1")"; }
binary_repair() { :; }
binary_hold() { :; }
kubernetes_packages="kubeadm kubelet kubectl kubernetes-cni cri-tools"
# Runs a command again, for up to ten minutes, while another program holds the package database.
patiently() {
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
# Sets the holds however the script ends. In the trap set -e is off, and a bare return gives the script's own status.
hold_at_exit() {
  holds=$*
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
