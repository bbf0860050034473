# Only an rpm built with Sequoia, such as Fedora's, refuses a signature because its key has expired.
rpm_heeds_expiry() { ldd "$(command -v rpm)" 2>/dev/null | grep -q sequoia; }
# rpm_fetch_keys FOLDER: puts the keys that the prepared repository names in FOLDER/offered.key.
rpm_fetch_keys() {
  : >"$1/offered.key"
  awk '/^[^ \t]/ { is_key = sub(/^gpgkey[ \t]*=/, "") } is_key { gsub(/[,\r]/, " "); for (at = 1; at <= NF; at++) print $at }' \
    "$1/repos/kuberoll.repo" | while read -r url; do
    if download "$url" "$1/one.key"; then cat "$1/one.key"; echo; fi >>"$1/offered.key"
  done
}
# rpm_key_has_expired FOLDER ID [OPTION...]: rpm says so when it imports the key, here into a keyring of no account.
rpm_key_has_expired() {
  trial=$1/trial id=$2
  shift 2
  rm -rf "$trial"
  rpm "$@" -q --qf '%{DESCRIPTION}\n' "gpg-pubkey-$id" >"$trial.key" &&
    rpm --dbpath "$trial" --import "$trial.key" 2>&1 | grep -q 'certificate is expired'
}
# rpm_renew_keys FOLDER: a renewed key keeps its id, so dnf and rpm take it for the one that they have, and pass it over.
rpm_renew_keys() {
  rpm_fetch_keys "$1"
  rpm --dbpath "$1/offered" --import "$1/offered.key" || return 0
  for id in $(rpm --dbpath "$1/offered" -q --qf '%{VERSION}\n' gpg-pubkey); do
    if rpm_key_has_expired "$1" "$id" && ! rpm_key_has_expired "$1" "$id" --dbpath "$1/offered"; then
      echo "Replacing the expired key $id with the repository's renewed copy."
      when_unlocked rpm -e --allmatches "gpg-pubkey-$id"
      when_unlocked rpm --import "$1/trial.key"
    fi
  done
}
