# Needs upgrade_runtime to be true or false. apart holds the options that leave the system's package lists untouched.
# shellcheck disable=SC2086,SC2046 # Lists of options and packages are split into words.
. lib/install.sh
# apt-get update succeeds when it could not fetch a list.
apt_refresh() { when_unlocked apt-get $apart -q update && ! grep -E '^W: (Failed to fetch|Some index files)' "$work/output" >&2; }
apt_on_offer() { apt-cache $apart madison "$1" | awk '{ print $3 }'; }
apt_upgrade() {
  {
    printf 'Package: %s\nPin: version *\nPin-Priority: -1\n\n' "$kubernetes_packages"
    withheld | awk '{ printf "Package: %s\nPin: version %s\nPin-Priority: -1\n\n", $1, $2 }'
    cat /etc/apt/preferences 2>/dev/null || true
  } >"$work/preferences"
  keeping_config $apart -o Dir::Etc::preferences="$work/preferences" upgrade --with-new-pkgs "$@"
}
apt_patch() { apt_repair; apt_upgrade; }
apt_use_own_lists() { apt_keep_apart "$work"; apart="-c $work/apt.conf -o Dir::Log=$work"; }
apt_updates() {
  apt_upgrade --simulate >"$work/updates"
  sed -n -E 's/^Inst ([^ ]+) (\[[^]]*\] )?\(([^ ]+).*/\1 \3/p' "$work/updates"
}
skip_unavailable=0
patcher() { "$owner" -y $apart --setopt="*.skip_if_unavailable=$skip_unavailable" "$@"; }
rpm_refresh() { { patcher clean expire-cache && patcher makecache; } || { skip_unavailable=1; return 1; }; }
# A long name wraps its line, so the words are counted.
rpm_pairs() {
  grep -vE '^(Security:|[A-Z][a-z]* [Pp]ackages)' |
    awk '{ for (at = 1; at <= NF; at++) { word[++count % 3] = $at; if (count % 3 == 0) { sub(/\.[^.]*$/, "", word[1]); print word[1], word[2] } } }'
}
rpm_on_offer() { patcher -q list --showduplicates "$1" | rpm_pairs | cut -d ' ' -f 2; }
rpm_excluded() { echo $kubernetes_packages $(withheld | sed -E 's/ ([0-9]+:)?/-/') | tr ' ' ,; }
rpm_patch() { patcher upgrade --exclude="$(rpm_excluded)"; }
rpm_use_own_lists() {
  apart="--setopt=cachedir=$work/cache --setopt=logdir=$work/log --setopt=persistdir=$work/persist"
  if is_dnf5; then apart="$apart --setopt=system_cachedir=$work/cache"; fi
}
rpm_updates() {
  patcher -q check-update --exclude="$(rpm_excluded)" >"$work/updates" || [ $? = 100 ]
  sed '/^Obsoleting/,$d' "$work/updates" | rpm_pairs
}
apart='' family=binary kept_in_series=''
$upgrade_runtime || kept_in_series="containerd containerd.io moby-containerd cri-o"
if find_kubelet; then find_owner; fi
if [ "$family" = binary ]; then
  if has apt-get; then family=apt
  elif has dnf; then family=rpm owner=dnf
  elif has yum; then family=rpm owner=yum
  else die "this host has no apt, dnf or yum to patch it with"
  fi
fi
# Prints "name version" for each offer that would take the container runtime to a later major or minor.
withheld() {
  for name in $kept_in_series; do
    installed=$("${family}_version" "$name")
    [ -z "$installed" ] || "${family}_on_offer" "$name" | sort -uV | awk -v name="$name" -v installed="$installed" '
      function series(version, part) { sub(/^[0-9]+:/, "", version); split(version, part, "."); return part[1] * 1000 + part[2] }
      series($1) > series(installed) { print name, $1 }'
  done
}
