# The snapshot comes on standard input. The link lets clean-up.sh find the folder.
folder=$1 sha256=$2
set -e
. lib/basics.sh
make_state
umask 077
mkdir -p "${folder%/*}"
rm -rf "$folder"
ln -sfT "$folder" "$state/restore"
mkdir "$folder"
remove_at_exit "$folder/.snapshot.db"
cat >"$folder/.snapshot.db"
[ "$(sha256sum <"$folder/.snapshot.db")" = "$sha256  -" ] || die "what arrived is not the snapshot that was checked"
mv "$folder/.snapshot.db" "$folder/snapshot.db"
# etcd may run as a user of its own.
chown -R --reference="${folder%/*}/" "$folder"
