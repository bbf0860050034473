exec 2>/dev/null
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
now_ms() { date '+%s %N' | awk '{ printf "%s%03d\n", $1, $2 / 1000000 }'; }
section() { printf '\000%s\000%s\000' "$1" "${2-}"; }
file_section() {
  [ -f "$2" ] || return 0
  section "$1" "$2"
  stat -L -c %a -- "$2" && tr -d '\000' <"$2"
}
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
version_locks="/etc/dnf/plugins/versionlock.list /etc/yum/pluginconf.d/versionlock.list"
rpm_held() {
  cat $version_locks /etc/dnf/versionlock.toml 2>/dev/null |
    sed -n -E 's/^([0-9]+:|name *= *")?(kubeadm|kubelet|kubectl)(-[0-9]|").*/\2/p' | sort -u
}
# Sets socket to the path of the kubelet's CRI socket, and runtime to its kind.
find_runtime() {
  socket=$(flag_values container-runtime-endpoint | head -n 1)
  [ -n "$socket" ] || socket=$(sed -n 's/^containerRuntimeEndpoint: *//p' /var/lib/kubelet/instance-config.yaml \
    $(flag_values config) 2>/dev/null </dev/null | tr -d "\"'" | grep . | head -n 1)
  socket=${socket#unix://}
  : "${socket:=/run/containerd/containerd.sock}"
  case $socket in *crio*) runtime=cri-o ;; *docker*) runtime=docker ;; *containerd*) runtime=containerd ;; *) runtime= ;; esac
}
cri() { crictl --runtime-endpoint "unix://$socket" --image-endpoint "unix://$socket" "$@"; }
public_parts() {
  for file; do
    shift
    [ ! -f "$file" ] || set -- "$@" "$file"
  done
  awk '
    FNR == 1 { inside = 0 }
    /^-----BEGIN CERTIFICATE/ { inside = 1 }
    inside || /^[ -]*(server|client-certificate|certificate-authority)(-data)?:|^ *user: *"?system:node:/ { print FILENAME "\t" $0 }
    /^-----END/ { inside = 0 }' "$@" </dev/null
}
# identity_sections KUBECONFIG
identity_sections() {
  section kubelet-identity "$1"
  public_parts "$1" $(sed -n -E 's/^ *(client-certificate|certificate-authority): *"?([^"]*)"?/\2/p' "$1" 2>/dev/null | sort -u)
}
jobs=$state/jobs
# job_state FOLDER
job_state() {
  if [ ! -d "$1" ]; then echo absent
  elif [ -s "$1/code" ]; then echo exited
  elif [ ! -e "$1/started" ] && systemctl -q is-active "$(cat "$1/unit")"; then echo running
  elif ! flock -n -s 7 7<"$1"; then echo running
  elif [ -s "$1/code" ]; then echo exited
  else echo lost
  fi
}
is_kubeadm_upgrading() {
  for name_file in $(grep -lsx kubeadm /proc/[0-9]*/comm); do
    if grep -qszx upgrade "${name_file%comm}cmdline"; then return 0; fi
  done
  return 1
}
system_sections() {
  section uname; uname -nrm
  section boot; cat /proc/sys/kernel/random/boot_id
  section os; cat /etc/os-release
  section point-release; cat /etc/debian_version /etc/centos-release 2>/dev/null
  section utc-offset; date +%z
  section route; ip -4 route get 8.8.8.8 2>/dev/null
  [ ! -e /sys/fs/cgroup/cgroup.controllers ] || section cgroup2
  [ ! -e /run/reboot-required ] || section reboot-required
  section booted; sed -n 's/^btime //p' /proc/stat
  section kernels; stat -c '%Z %n' /boot/vmlinu[xz]-*
  if has rpm && [ ! -e /var/lib/dpkg/status ] || has dnf; then
    section core-installed; rpm -q --qf '%{INSTALLTIME}\n' kernel kernel-core kernel-uek glibc systemd linux-firmware dbus
  fi
  if [ ! -e /etc/kubernetes/kubelet.conf ]; then
    section distribution
    if [ -d /var/lib/rancher/rke2 ]; then echo RKE2
    elif [ -d /var/lib/rancher/k3s ]; then echo k3s
    elif [ -d /var/lib/k0s ]; then echo k0s
    elif [ -d /var/snap/microk8s ]; then echo MicroK8s
    fi
  fi
  if [ -d "$jobs" ]; then
    (flock -s 9; for job in "$jobs"/*; do [ ! -d "$job" ] || { section job "${job##*/}"; job_state "$job"; }; done) 9<"$jobs"
  fi
}
apt_packages() {
  packages=$(dpkg-query -W -f '${Package} ${Version} ${db:Status-Abbrev}\n' | awk '
    $3 ~ /^.[HUFWt]|R/ { print $1, $2, ($3 ~ /^h/ ? "held" : "free"), "broken"; next }
    $1 ~ /^kube(adm|let|ctl)$/ && $3 ~ /^.i/ { print $1, $2, ($3 ~ /^h/ ? "held" : "free"), "whole" }')
  for update in /var/lib/dpkg/updates/[0-9]*; do [ ! -e "$update" ] || section interrupted; done
}
apt_sections() {
  section digests; grep -h systemd/ /var/lib/dpkg/info/kubelet.md5sums /var/lib/dpkg/info/kubeadm.md5sums
  section conffiles; cat /var/lib/dpkg/info/kubelet.conffiles /var/lib/dpkg/info/kubeadm.conffiles
  find_repository || return 0
  section key
  case $repo_key in
    /*) base64 "$repo_key" ;;
    inline) sed -n "$repo_first,${repo_last}p" "$repo_file" | sed -n '/BEGIN PGP/,/END PGP/p' | base64 ;;
  esac
}
rpm_packages() {
  packages=$(rpm -q --qf '%{NAME} %{VERSION}\n' kubeadm kubelet kubectl kubernetes-cni cri-tools | awk -v held=" $(rpm_held | tr '\n' ' ')" '
    NF == 2 { count[$1]++; version[$1] = $2 }
    END { for (name in count) print name, version[name], (index(held, " " name " ") ? "held" : "free"), (count[name] > 1 ? "broken" : "whole") }')
  for transaction in /var/lib/yum/transaction-all*; do [ ! -e "$transaction" ] || section interrupted; done
}
rpm_sections() {
  section digests; rpm -q --dump kubelet kubeadm | awk '$1 ~ /systemd\// && $8 == 0 { print $4, $1 }'
  find_repository || return 0
  section key
  for key in $(rpm -q gpg-pubkey --qf '%{NAME}-%{VERSION}-%{RELEASE} %{SUMMARY}\n' | awk 'tolower($0) ~ /kube/ { print $1 }'); do
    rpm -q --qf '%{DESCRIPTION}\n' "$key"
  done | base64
}
binary_packages() { packages=; }
binary_sections() { :; }
# The programs are slow to start, so they start together, and only where a package cannot speak for them.
package_sections() {
  "${family}_packages"
  section packages; echo "$packages"
  section versions
  echo "kubelet $(version_of kubelet "$kubelet")" &
  for name in kubeadm kubectl; do
    echo "$packages" | grep "^$name .* whole" || { path=$(path_of $name) && echo "$name $(version_of $name "$path")" & }
  done
}
node_sections() {
  find_owner
  section owner; echo "$owner"
  [ ! -e /kind/version ] || section kind
  pid=$(unit_value MainPID)
  section unit; printf '%s\n' "$unit"
  [ "${pid:-0}" = 0 ] || { section command; tr '\000' '\n' <"/proc/$pid/cmdline"; }
  for file in $(unit_files); do file_section unit-file "$file"; done
  for file in /etc/kubernetes/manifests/*; do file_section manifest "$file"; done
  section backups; printf '%s\n' /etc/kubernetes/tmp/kubeadm-backup-manifests-*/*.yaml
  if is_kubeadm_upgrading; then section kubeadm-running; fi

  identity_sections /etc/kubernetes/kubelet.conf
  pki=$(sed -n 's,^ *- --tls-cert-file=\(/.*\)/[^/]*$,\1,p' /etc/kubernetes/manifests/kube-apiserver.yaml 2>/dev/null) || true
[ -f "$pki/ca.crt" ] || pki=/etc/kubernetes/pki
  section certificates "$pki"
  public_parts "$pki"/*.crt "$pki"/etcd/*.crt /etc/kubernetes/admin.conf /etc/kubernetes/super-admin.conf \
    /etc/kubernetes/controller-manager.conf /etc/kubernetes/scheduler.conf
  [ ! -f "$pki/ca.key" ] || section ca-key
}
boot_sections() {
  units=/etc/systemd/system
  section swap-on; sed 1d /proc/swaps
  if ! grep -shE '^[^#]*swapoff +(-[a-z]*a|--all)' $(unit_files) $units/*.wants/*.service /etc/crontab /etc/cron.d/* \
    /var/spool/cron/root /var/spool/cron/crontabs/root /etc/rc.local | grep -qv '^ *ExecStop' &&
    ! readlink $units/swap.target $units/*.swap | grep -qx /dev/null; then
    section fstab; grep swap /etc/fstab
    section swap-units
    ls $units/*.wants/*.swap $units/*.wants/dphys-swapfile.service $units/*.wants/zram*.service
    grep -l '^\[zram' "$(ls /etc/systemd/zram-generator.conf || echo /usr/lib/systemd/zram-generator.conf)"
  fi
  section disabled-units
  for name in kubelet $(echo "$runtime" | tr -d -); do
    case $(systemctl is-enabled "$name") in
      disabled | masked) systemctl show -p WantedBy,RequiredBy,BoundBy,TriggeredBy "$name" | grep -q '=.' || echo "$name" ;;
    esac
  done
}
disk_section() { section "$1" "$2"; df -Pk "$2"; [ -w "$2" ] || echo read-only; }
detail_sections() {
  "${family}_sections"
  [ -z "${repo_file-}" ] || { section repository "$repo_file"; printf '%s\n' "$repo_url"; }

  package_sections
  if [ "${pid:-0}" != 0 ]; then
    if [ "/proc/$pid/exe" -ef "$kubelet" ]; then echo "running same"; else echo "running $(version_of kubelet "/proc/$pid/exe")" & fi
  fi
  find_runtime
  case $runtime in containerd) program=containerd ;; cri-o) program=crio ;; docker) program=dockerd ;; *) program=true ;; esac
  echo "runtime $(timeout 20 $program --version | head -n 1)"
  wait

  section runtime "$runtime"; echo "$socket"
  if has crictl; then section crictl; fi
  for file in $(flag_values config | sort -u); do file_section config "$file"; done
  for file in /etc/kubernetes/patches/*; do file_section patch "$file"; done

  case $runtime in
    cri-o) store=/var/lib/containers ;;
    docker) store=/var/lib/docker ;;
    *) store=$(sed -n "s/^root *= *[\"']\(.*\)[\"'].*/\1/p" /etc/containerd/config.toml) ;;
  esac
  for path in /var/lib /etc/kubernetes "${store:-/var/lib/containerd}"; do disk_section disk "$path"; done
  for path in $(for name in kubelet kubeadm kubectl; do path_of $name; done | sed 's,/[^/]*$,,' | sort -u); do
    disk_section binaries "$path"
  done
  boot_sections
  data=$(sed -n 's/^ *- --data-dir=//p' /etc/kubernetes/manifests/etcd.yaml)
  [ ! -d "$data" ] || { section etcd-data; du -sb "$data/"; }
}
section began; now_ms
system_sections
if find_kubelet; then node_sections; detail_sections; fi
section ended; now_ms
