# The request comes from a worker, which must not be able to ask for more than a node's rights.
request=$1
. lib/openssl.sh
make_scratch
find_pki
[ -f "$pki/ca.key" ] || die "the CA's key is not in $pki"
printf %s "$request" >"$scratch/request"
openssl req -in "$scratch/request" -noout -subject -nameopt RFC2253 |
  grep -qxE 'subject= ?CN=system:node:[a-z0-9.-]+,O=system:nodes' || die "the request is not for a kubelet's identity"
printf '%s\n' basicConstraints=critical,CA:FALSE keyUsage=critical,digitalSignature,keyEncipherment \
  extendedKeyUsage=clientAuth >"$scratch/extensions"
openssl x509 -req -in "$scratch/request" -CA "$pki/ca.crt" -CAkey "$pki/ca.key" -sha256 -days 365 \
  -set_serial "0x$(openssl rand -hex 16)" -extfile "$scratch/extensions"
