# Finds the Kubernetes repository among a host's. apt_entries and rpm_entries print a line for each enabled one:
# first line, last line, address, apt's suite or dnf's id, signing key and file, divided by tabs.
apt_entries() {
  set --
  for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources; do
    [ ! -f "$file" ] || set -- "$@" "$file"
  done
  awk -v OFS='\t' '
    function flush() {
      if (url != "" && binary && !off) print first, last, url, suite, key, file
      url = ""; suite = key = "-"; first = binary = off = 0
    }
    FNR == 1 { flush(); file = FILENAME }
    { sub(/\r$/, "") }
    /^[ \t]*#/ { next }
    file ~ /\.list$/ {
      if ($1 != "deb") next
      if (match($0, /signed-by=[^] ,]+/)) key = substr($0, RSTART + 10, RLENGTH - 10)
      sub(/\[[^]]*\]/, " ")
      url = $2; suite = $3; first = last = FNR; binary = 1
      flush()
      next
    }
    NF == 0 { flush(); next }
    { if (!first) first = FNR; last = FNR; field = tolower($1) }
    field == "types:" { binary = ($0 " ") ~ /[ \t]deb[ \t]/ }
    field == "uris:" { url = $2 }
    field == "suites:" { suite = $2 }
    field == "enabled:" { off = tolower($2) ~ /^(no|false|0)$/ }
    field == "signed-by:" { key = $2 ~ /^\// ? $2 : "inline" }
    END { flush() }' "$@" </dev/null
}
rpm_entries() {
  set --
  for file in /etc/yum.repos.d/*.repo; do [ ! -f "$file" ] || set -- "$@" "$file"; done
  awk -v OFS='\t' '
    function flush() { if (url != "" && !off) print first, last, url, id, "-", file; url = ""; off = 0 }
    FNR == 1 { flush() }
    { sub(/\r$/, "") }
    /^\[/ { flush(); file = FILENAME; first = FNR; id = substr($1, 2, length($1) - 2) }
    { last = FNR; value = $0; sub(/^[^=]*=[ \t]*/, "", value); sub(/[ \t,].*/, "", value) }
    /^baseurl[ \t]*=/ { url = value }
    /^enabled[ \t]*=/ { off = tolower(value) ~ /^(no|false|0)$/ }
    END { flush() }' "$@" </dev/null
}
# Names the repositories whose cached lists have a kubelet, for mirrors whose address gives nothing away.
apt_offering() { grep -lsx 'Package: kubelet' /var/lib/apt/lists/*Packages; }
rpm_offering() { find /var/cache/dnf /var/cache/libdnf5 -maxdepth 3 -name '*.solv' -exec grep -l kubeadm {} + 2>/dev/null; }
# Puts a rank and the minor, or "-", before each entry that may be the one. The best comes first.
ranked_entries() {
  "${family}_entries" | OFFERING=$1 awk -F '\t' -v OFS='\t' '
    function plain(text) { gsub(/%[0-9a-f][0-9a-f]|[^A-Za-z0-9\n]/, "", text); return text }
    {
      place = $3 " " $4 " "; words = tolower(place $6); minor = "-"
      address = $3; sub(/^[a-z]*:\/*([^\/]*@)?/, "", address)
      if (match(place, /[\/:_ -]v?1\.[0-9]+[\/ ]/)) {
        minor = substr(place, RSTART, RLENGTH - 1); sub(/.*\./, "", minor)
      }
      if (tolower(place) ~ /cri-?o|kubic/) next
      offers = index(plain(ENVIRON["OFFERING"]), plain($6 ~ /\.repo$/ ? $4 "solv" : address))
      if (minor != "-" && (offers || words ~ /k8s|kube|core:?\/stable/)) print 3, minor, $0
      else if (offers) print 2, minor, $0
      else if (words ~ /k8s|kubernetes/) print 1, minor, $0
    }' | sort -s -k1,1nr -k2,2nr
}
# find_repository [MINOR]: sets the repo_ variables, to that minor's own entry if it has one.
find_repository() {
  entries=$(ranked_entries "")
  case $entries in 3*) ;; *) entries=$(ranked_entries "$("${family}_offering")") ;; esac
  [ -n "$entries" ] || return 1
  entry=$(printf '%s\n' "$entries" | awk -v minor="${1-}" 'NR == 1 || $2 == minor { best = $0 } END { print best }')
  IFS=$(printf '\t') read -r _ repo_minor repo_first repo_last repo_url _ repo_key repo_file <<ENTRY
$entry
ENTRY
}
# retarget MINOR: prints the repository's file with its entry moved to that minor.
retarget() {
  sed -E "$repo_first,$repo_last"'s,([/:_ -]v?)1\.'"$repo_minor"'([/[:space:]]|$),\11.'"$1"'\2,g' "$repo_file"
}
entry_for() { retarget "$1" | sed -n "$repo_first,${repo_last}p"; }
require_repository() { find_repository "$1" || die "no enabled $owner repository offers the Kubernetes packages"; }
# point_repository MINOR forward|back
point_repository() {
  find_repository "$1" || return 0
  case $repo_minor in - | "$1") return 0 ;; esac
  [ "$2" = back ] || [ "$repo_minor" -lt "$1" ] || return 0
  repo_real=$(readlink -f "$repo_file")
  repo_new=${repo_real%/*}/.kuberoll.bak
  cp -p "$repo_real" "$repo_new"
  retarget "$1" >"$repo_new"
  put_in_place "$repo_new" "$repo_real"
}
