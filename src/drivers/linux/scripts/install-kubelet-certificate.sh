certificate=$1
. lib/openssl.sh
require_kubelet
folder=$(flag_values cert-dir | head -n 1) kubeconfig=$(flag_values kubeconfig | head -n 1)
: "${folder:=/var/lib/kubelet/pki}" "${kubeconfig:=/etc/kubernetes/kubelet.conf}"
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
rm -f "$state/kubelet-client.key"
