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
make_state
openssl ecparam -name prime256v1 -genkey -noout -out "$key.new"
put_in_place "$key.new" "$key"
printf 'openssl_conf=init\n[init]\nstbl_section=limits\n[limits]\ncommonName=min:1,max:300\n[req]\ndistinguished_name=name\n[name]\n' >"$scratch/openssl.cnf"
OPENSSL_CONF=$scratch/openssl.cnf openssl req -new -sha256 -key "$key" -subj '/O=system:nodes/CN=system:node:w1'
