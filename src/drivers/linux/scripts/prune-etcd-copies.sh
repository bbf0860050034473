# kubeadm makes the folder in every run, and fills it only when it replaces etcd. One that was renamed is someone's own.
set -e
. lib/basics.sh
copies=$(find /etc/kubernetes/tmp/ -mindepth 1 -maxdepth 1 -type d -regextype posix-extended \
  -regex '.*/kubeadm-backup-etcd-[0-9]{4}(-[0-9]{2}){5}' ! -empty 2>/dev/null | sort | sed '$d')
in_use=$(sed -n 's,^ *path: *"\{0\,1\}\(/[^"]*\).*,\1,p' "$manifests"/etcd.yaml 2>/dev/null | xargs -r -d '\n' readlink -m)
for copy in $copies; do
  # After a recovery, etcd may run from one.
  case $in_use in *"${copy##*/}"*) continue ;; esac
  kib=$(du -skx "$copy" | cut -f 1)
  rm -rf --one-file-system "$copy"
  echo "$kib $copy"
done
