# Prints only the public parts of PEM files and kubeconfigs, each line after its file's name.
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
  # shellcheck disable=SC2046 # A list of files.
  public_parts "$1" $(sed -n -E 's/^ *(client-certificate|certificate-authority): *"?([^"]*)"?/\2/p' "$1" 2>/dev/null | sort -u)
}
