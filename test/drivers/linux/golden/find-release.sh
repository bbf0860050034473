state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
section() { printf '\000%s\000%s\000' "$1" "${2-}"; }
file_section() {
  [ -f "$2" ] || return 0
  section "$1" "$2"
  stat -L -c %a -- "$2" && tr -d '\000' <"$2"
}
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT PIPE TERM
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
wanted=1.33 minor=33 releases=https://mirror.example/release
find_kubelet || die "this host has no kubelet"
find_owner
use_proxy
binary_offers() {
  case $wanted in
    *.*.*) version=$wanted ;;
    *)
      [ -n "$releases" ] || return 0
      download "$releases/stable-$wanted.txt" "$scratch/newest" || return
      version=$(tr -cd 0-9. <"$scratch/newest") ;;
  esac
  [ -z "$releases" ] || download "$(binary_folder "$version")/kubelet.sha256" "$scratch/checksum" || return
  printf '%s\n' "kubeadm $version" "kubelet $version"
}
offers() { [ "$family" = binary ] || "${family}_prepare" "$scratch" "$minor" || return; "${family}_offers" "$scratch"; }
section source
if [ "$family" = binary ]; then printf '%s\n' "${releases:-the files pushed from the admin host}"
else
  require_repository "$minor"
  printf '%s\n' "$repo_url" | sed -E 's,([/:_-]v?)1\.'"$repo_minor"'(/|$),\11.'"$minor"'\2,'
fi
section offers
(offers) 2>"$scratch/problem" || { section problem; cat "$scratch/problem"; }
