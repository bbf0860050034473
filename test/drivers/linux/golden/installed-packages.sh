exec 2>/dev/null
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
version_locks="/etc/dnf/plugins/versionlock.list /etc/yum/pluginconf.d/versionlock.list"
rpm_held() {
  cat $version_locks /etc/dnf/versionlock.toml 2>/dev/null |
    sed -n -E 's/^([0-9]+:|name *= *")?(kubeadm|kubelet|kubectl)(-[0-9]|").*/\2/p' | sort -u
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
if find_kubelet; then find_owner; package_sections; wait; fi
