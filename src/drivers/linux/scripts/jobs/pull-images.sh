. lib/job.sh
use_release "$1"
configuration=$2 skip=$3
require_staged
. lib/images.sh
printf %s "$configuration" >"$work/config.yaml"
api_version=$(sed -n 's/^apiVersion: *//p' "$work/config.yaml")
printf -- '---\napiVersion: %s\nkind: InitConfiguration\nnodeRegistration:\n  name: node\n  criSocket: unix://%s\nlocalAPIEndpoint:\n  advertiseAddress: 192.0.2.1\n' \
  "$api_version" "$socket" >>"$work/config.yaml"
images=$("$stage/kubeadm" config images list --config "$work/config.yaml")
is_needed() {
  case " $skip " in *" $1 "*) return 1 ;; esac
  case $1 in kube-proxy | pause | coredns) return 0 ;; esac
  [ -e "$manifests/$1.yaml" ] || [ -e /etc/kubernetes/controller-manager.conf ]
}
lacking() {
  local_images >"$work/present"
  for image in $images; do
    name=${image##*/}
    if is_needed "${name%%[:@]*}" && ! grep -qxF "$image" "$work/present"; then echo "$image"; fi
  done
}
# crictl asks the runtime, which knows its own mirrors and passwords. ctr can only be shown the folder of mirrors.
pull() {
  if has crictl; then cri pull "$1"
  elif has_ctr && ! has_inline_registries; then
    (use_proxy; timeout 1800 ctr --address "$socket" -n k8s.io images pull --hosts-dir "$hosts_folder" "$1" >/dev/null)
  else return 1
  fi
}
absent=$(lacking)
for image in $absent; do
  echo "Pulling $image"
  pull "$image" && continue
  if has crictl; then die "$image could not be pulled"; fi
  # kubeadm asks the runtime too, but only for all of its images at once.
  "$stage/kubeadm" config images pull --config "$work/config.yaml" || [ -z "$(lacking)" ] || die "could not pull $(lacking | xargs)"
  break
done
