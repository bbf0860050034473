import { KuberollError } from "../../util/errors.js";
import { sh } from "../../util/shell.js";
import { OWNER } from "./install/owner.js";
import { FIND_PKI } from "./kubeadm.js";
import { BASICS, type Remote, run, SCRATCH } from "./remote.js";

const OPENSSL = sh`set -e
${BASICS}
has openssl || die "this host has no openssl"
umask 077
key=$state/kubelet-client.key`;

export async function requestKubeletCertificate(remote: Remote, nodeName: string): Promise<string> {
  if (!/^[a-z0-9.-]+$/.test(nodeName)) throw new KuberollError(`${JSON.stringify(nodeName)} is not a Node's name`);
  // openssl allows a common name 64 characters unless its own table is overridden, and Node names can be longer.
  const script = sh`${OPENSSL}
${SCRATCH}
make_state
openssl ecparam -name prime256v1 -genkey -noout -out "$key.new"
put_in_place "$key.new" "$key"
printf 'openssl_conf=init\n[init]\nstbl_section=limits\n[limits]\ncommonName=min:1,max:300\n[req]\ndistinguished_name=name\n[name]\n' >"$scratch/openssl.cnf"
OPENSSL_CONF=$scratch/openssl.cnf openssl req -new -sha256 -key "$key" -subj ${`/O=system:nodes/CN=system:node:${nodeName}`}`;
  return run(remote, "make a key for the kubelet", script);
}

/** The request comes from a worker, which must not be able to ask for more than a node's rights. */
export function signKubeletCertificate(remote: Remote, request: string): Promise<string> {
  const script = sh`${OPENSSL}
${SCRATCH}
${FIND_PKI}
[ -f "$pki/ca.key" ] || die "the CA's key is not in $pki"
printf %s ${request} >"$scratch/request"
openssl req -in "$scratch/request" -noout -subject -nameopt RFC2253 |
  grep -qxE 'subject= ?CN=system:node:[a-z0-9.-]+,O=system:nodes' || die "the request is not for a kubelet's identity"
printf '%s\n' basicConstraints=critical,CA:FALSE keyUsage=critical,digitalSignature,keyEncipherment \
  extendedKeyUsage=clientAuth >"$scratch/extensions"
openssl x509 -req -in "$scratch/request" -CA "$pki/ca.crt" -CAkey "$pki/ca.key" -sha256 -days 365 \
  -set_serial "0x$(openssl rand -hex 16)" -extfile "$scratch/extensions"`;
  return run(remote, "sign a kubelet's certificate", script);
}

export async function installKubeletCertificate(remote: Remote, certificate: string): Promise<void> {
  const script = sh`${OPENSSL}
${OWNER}
find_kubelet || die "this host has no kubelet"
certificate=${certificate.trim()}
folder=$(flag_values cert-dir | head -n 1) kubeconfig=$(flag_values kubeconfig | head -n 1)
: "\${folder:=/var/lib/kubelet/pki}" "\${kubeconfig:=/etc/kubernetes/kubelet.conf}"
current=$folder/kubelet-client-current.pem
public_key=$(printf '%s\n' "$certificate" | openssl x509 -noout -pubkey)
# After an earlier try, the key may be in place already.
[ -f "$key" ] || key=$current
[ "$(openssl pkey -in "$key" -pubout)" = "$public_key" ] || die "the certificate is not for the key that was made here"
mkdir -p "$folder"
pair=$folder/kubelet-client-$(date +%Y-%m-%d-%H-%M-%S).pem
{ printf '%s\n' "$certificate"; sed -n '/BEGIN.*PRIVATE KEY/,/END.*PRIVATE KEY/p' "$key"; } >"$folder/.kuberoll"
put_in_place "$folder/.kuberoll" "$pair"
ln -sfn "$pair" "$folder/.kuberoll-link"
put_in_place "$folder/.kuberoll-link" "$current"
cp -p "$kubeconfig" "$kubeconfig.kuberoll"
sed -E "s,^( *client-(certificate|key))(-data)?:.*,\1: $current," "$kubeconfig" >"$kubeconfig.kuberoll"
put_in_place "$kubeconfig.kuberoll" "$kubeconfig"
rm -f "$state/kubelet-client.key"`;
  await run(remote, "install the kubelet's certificate", script);
}
