node=$1
. lib/openssl.sh
make_scratch
make_state
openssl ecparam -name prime256v1 -genkey -noout -out "$key.new"
put_in_place "$key.new" "$key"
# openssl allows a common name 64 characters unless its own table is overridden, and Node names can be longer.
printf 'openssl_conf=init\n[init]\nstbl_section=limits\n[limits]\ncommonName=min:1,max:300\n[req]\ndistinguished_name=name\n[name]\n' >"$scratch/openssl.cnf"
OPENSSL_CONF=$scratch/openssl.cnf openssl req -new -sha256 -key "$key" -subj "/O=system:nodes/CN=system:node:$node"
