set -e
state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
has openssl || die "this host has no openssl"
umask 077
key=$state/kubelet-client.key
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT PIPE TERM
pki=$(sed -n 's,^ *- --tls-cert-file=\(/.*\)/[^/]*$,\1,p' /etc/kubernetes/manifests/kube-apiserver.yaml 2>/dev/null) || true
[ -f "$pki/ca.crt" ] || pki=/etc/kubernetes/pki
[ -f "$pki/ca.key" ] || die "the CA's key is not in $pki"
printf %s REQUEST >"$scratch/request"
openssl req -in "$scratch/request" -noout -subject -nameopt RFC2253 |
  grep -qxE 'subject= ?CN=system:node:[a-z0-9.-]+,O=system:nodes' || die "the request is not for a kubelet's identity"
printf '%s\n' basicConstraints=critical,CA:FALSE keyUsage=critical,digitalSignature,keyEncipherment \
  extendedKeyUsage=clientAuth >"$scratch/extensions"
openssl x509 -req -in "$scratch/request" -CA "$pki/ca.crt" -CAkey "$pki/ca.key" -sha256 -days 365 \
  -set_serial "0x$(openssl rand -hex 16)" -extfile "$scratch/extensions"
