# Links are followed, since one holds nothing. A snapshot is of no use without the keys, wherever they lie.
. lib/kubeadm.sh
cd /etc/kubernetes/ || exit 2
find_pki
elsewhere() {
  [ ! -d "$pki" ] || echo "$pki"
  sed -n -E 's/^ *- "?--(encryption-provider-config|[a-z-]*(ca|cert|key)-?file)=([^"]*).*/\3/p' "$manifests"/*.yaml
}
{
  find -L . -path ./tmp -prune -o \( -type f -o -type d \) -print
  elsewhere | grep -v '^/etc/kubernetes/' | while IFS= read -r path; do find -L "$path" -type f; done
} 2>/dev/null | sort -u | tar --dereference --hard-dereference --no-recursion --transform='s,^\.,etc/kubernetes,' -czf - -T -
