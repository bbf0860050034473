wanted=$1 minor=$2 releases=$3
. lib/install.sh
make_scratch
require_kubelet
find_owner
binary_offers() {
  case $wanted in
    *.*.*) version=$wanted ;;
    *)
      [ -n "$releases" ] || return 0
      download "$releases/stable-$wanted.txt" "$scratch/newest" || return
      version=$(tr -cd 0-9. <"$scratch/newest") ;;
  esac
  [ -z "$releases" ] || download "$(binary_folder "$version")/kubelet.sha256" "$scratch/checksum" || return
  printf '%s\n' "kubeadm $version" "kubelet $version"
}
offers() { [ "$family" = binary ] || "${family}_prepare" "$scratch" "$minor" || return; "${family}_offers" "$scratch"; }
section source
if [ "$family" = binary ]; then printf '%s\n' "${releases:-the files pushed from the admin host}"
else
  require_repository "$minor"
  printf '%s\n' "$repo_url" | sed -E 's,([/:_-]v?)1\.'"$repo_minor"'(/|$),\11.'"$minor"'\2,'
fi
section offers
(offers) 2>"$scratch/problem" || { section problem; cat "$scratch/problem"; }
if [ "$family" = rpm ] && rpm_heeds_expiry; then rpm_fetch_keys "$scratch" 2>/dev/null; section key; cat "$scratch/offered.key"; fi
