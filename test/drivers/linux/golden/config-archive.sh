cd /etc/kubernetes/ || exit 2
pki=$(sed -n 's,^ *- --tls-cert-file=\(/.*\)/[^/]*$,\1,p' /etc/kubernetes/manifests/kube-apiserver.yaml 2>/dev/null) || true
[ -f "$pki/ca.crt" ] || pki=/etc/kubernetes/pki
elsewhere() {
  [ ! -d "$pki" ] || echo "$pki"
  sed -n -E 's/^ *- "?--(encryption-provider-config|[a-z-]*(ca|cert|key)-?file)=([^"]*).*/\3/p' /etc/kubernetes/manifests/*.yaml
}
{
  find -L . -path ./tmp -prune -o \( -type f -o -type d \) -print
  elsewhere | grep -v '^/etc/kubernetes/' | while IFS= read -r path; do find -L "$path" -type f; done
} 2>/dev/null | sort -u | tar --dereference --hard-dereference --no-recursion --transform='s,^\.,etc/kubernetes,' -czf - -T -
