# Bare binaries. releases is the address of their mirror, or empty when they are pushed.
# download URL FILE: the address goes in on standard input, since a mirror's may hold a password.
download() {
  if has curl; then
    printf 'url = "%s"\n' "$1" | curl -q -fsSL -K - --retry 2 --connect-timeout 10 --speed-limit 1 --speed-time 60 -o "$2"
  elif has wget; then printf '%s\n' "$1" | wget -nv --no-hsts --tries=3 --timeout=60 -i - -O "$2"
  else die "this host has neither curl nor wget"
  fi
}
go_arch() { case $(uname -m) in x86_64) echo amd64 ;; aarch64) echo arm64 ;; armv*) echo arm ;; *) uname -m ;; esac; }
binary_folder() { echo "$releases/v$1/bin/linux/$(go_arch)"; }
# binary_stage NAME...
binary_stage() {
  for name; do
    if [ -n "$releases" ]; then
      from=$stage
      download "$(binary_folder "$version")/$name.sha256" "$from/$name.sha256" || die "$name $version could not be downloaded"
      download "$(binary_folder "$version")/$name" "$from/$name" || die "$name $version could not be downloaded"
    else
      from=$stage/pushed
      if [ "$name" = kubectl ] && [ ! -f "$from/$name" ] && ! path_of kubectl >/dev/null; then continue; fi
      { [ -f "$from/$name" ] && [ -f "$from/$name.sha256" ]; } || die "$name and $name.sha256 have not both been pushed"
    fi
    expected=$(cut -c 1-64 "$from/$name.sha256") found=$(sha256sum <"$from/$name" | cut -c 1-64)
    [ "$found" = "$expected" ] || die "$name $version has the SHA-256 $found, but should have $expected"
    [ "$from" = "$stage" ] || ln -f "$from/$name" "$stage/$name"
    chmod 755 "$stage/$name"
    sync "$stage/$name"
  done
}
# replace_binary SOURCE FILE: a rename, so that FILE is whole at every moment, and may be running.
replace_binary() {
  new=${2%/*}/.${2##*/}.kuberoll
  cp --reflink=auto "$1" "$new" || { rm -f "$new"; return 1; }
  if [ -f "$2" ]; then chown --reference="$2" "$new"; chmod --reference="$2" "$new"; else chmod 755 "$new"; fi
  put_in_place "$new" "$2"
  if has restorecon; then restorecon "$2" || true; fi
}
binary_install() {
  for name; do replace_binary "$stage/$name" "$(path_of "$name" || echo "${kubelet%/*}/$name")"; done
}
binary_version() { version_of "$1" "$(path_of "$1")"; }
binary_repair() { :; }
binary_hold() { :; }
