# Takes three arguments for each image: its full name, its registry and its manifest's address.
. lib/images.sh
use_proxy
accepted=application/vnd.oci.image.index.v1+json,application/vnd.oci.image.manifest.v1+json
accepted=$accepted,application/vnd.docker.distribution.manifest.list.v2+json,application/vnd.docker.distribution.manifest.v2+json
present=$(local_images)
has_mirror() {
  [ -d "$hosts_folder/$1" ] || [ -d "$hosts_folder/_default" ] || has_inline_registries ||
    grep -rqs '^ *\[\[registry' /etc/containers/registries.conf /etc/containers/registries.conf.d
}
look_up() {
  if printf '%s\n' "$present" | grep -qxF -e "$1"; then echo present; return; fi
  case $(curl -q -gsIL -o /dev/null -w '%{http_code}' --max-time 5 -H "Accept: $accepted" "$3" 2>/dev/null) in
    200) echo available ;;
    404) if has_mirror "$2"; then echo unknown; else echo missing; fi ;;
    *) echo unknown ;;
  esac
}
section found
at=0
while [ $# -gt 0 ]; do
  echo "$at $(look_up "$@")" &
  at=$((at + 1))
  shift 3
done
wait
