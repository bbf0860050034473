section() { printf '\000%s\000%s\000' "$1" "${2-}"; }
file_section() {
  [ -f "$2" ] || return 0
  section "$1" "$2"
  stat -L -c %a -- "$2" && tr -d '\000' <"$2"
}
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
identity_sections /etc/kubernetes/kubelet.conf
section links
find /var/log/containers/ -type l -printf '%f %l\n' 2>/dev/null
section running
cat /proc/[0-9]*/cgroup 2>/dev/null | grep -oE '[0-9a-f]{64}' | sort -u
