backup=$1 name=${1##*/}
set -e
. lib/basics.sh
[ ! -s "$manifests/$name" ] || exit 0
cp -p -- "$backup" "$manifests/.$name.kuberoll"
put_in_place "$manifests/.$name.kuberoll" "$manifests/$name"
