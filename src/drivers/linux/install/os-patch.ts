import type { Job, PatchChoices, Update, Updates } from "../../../host/types.js";
import { MINUTE } from "../../../util/duration.js";
import { type Script, sh } from "../../../util/shell.js";
import { BASICS, type Remote, run, SCRATCH, SECTIONS, Sections } from "../remote.js";
import { INSTALLERS } from "./jobs.js";

const RUNTIME_PACKAGES = "containerd containerd.io moby-containerd cri-o";

/** `$apart` holds the options that keep a look from touching the system's lists. */
const APT = sh`# apt-get update succeeds when it could not fetch a list.
apt_refresh() { patiently apt-get $apart -q update && ! grep -E '^W: (Failed to fetch|Some index files)' "$work/output" >&2; }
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
apt_look_apart() { apt_keep_apart "$work"; apart="-c $work/apt.conf -o Dir::Log=$work"; }
apt_updates() {
  apt_upgrade --simulate >"$work/updates"
  sed -n -E 's/^Inst ([^ ]+) (\[[^]]*\] )?\(([^ ]+).*/\1 \3/p' "$work/updates"
}`;

const RPM = sh`skip_unavailable=0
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
rpm_look_apart() {
  apart="--setopt=cachedir=$work/cache --setopt=logdir=$work/log --setopt=persistdir=$work/persist"
  if is_dnf5; then apart="$apart --setopt=system_cachedir=$work/cache"; fi
}
rpm_updates() {
  patcher -q check-update --exclude="$(rpm_excluded)" >"$work/updates" || [ $? = 100 ]
  sed '/^Obsoleting/,$d' "$work/updates" | rpm_pairs
}`;

function patching({ upgradeRuntime }: PatchChoices): Script {
  return sh`${INSTALLERS}
${APT}
${RPM}
apart= family=binary kept_in_series=${upgradeRuntime ? "" : RUNTIME_PACKAGES}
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
    installed=$("\${family}_version" "$name")
    [ -z "$installed" ] || "\${family}_on_offer" "$name" | sort -uV | awk -v name="$name" -v installed="$installed" '
      function series(version, part) { sub(/^[0-9]+:/, "", version); split(version, part, "."); return part[1] * 1000 + part[2] }
      series($1) > series(installed) { print name, $1 }'
  done
}`;
}

export function patchOsScript(job: Extract<Job, { kind: "patch-os" }>): Script {
  const onFailure = job.skipUnreachable ? sh`true` : sh`die "a repository could not be read"`;
  return sh`${patching(job)}
"\${family}_refresh" || ${onFailure}
"\${family}_patch"`;
}

export async function findUpdates(remote: Remote, choices: PatchChoices): Promise<Updates> {
  // The lists of a whole distribution are too much for a /tmp in memory.
  const script = sh`set -e
export LC_ALL=C TMPDIR=/var/tmp
${BASICS}
${SECTIONS}
${SCRATCH}
work=$scratch
${patching(choices)}
"\${family}_look_apart"
"\${family}_refresh" >/dev/null
section packages; "\${family}_updates"
section withheld; withheld`;
  const found = new Sections(await run(remote, "list its updates", script, { timeoutMs: 10 * MINUTE }));
  const updates = (section: string): Update[] =>
    found.lines(section).map((line) => {
      const [name = "", version = ""] = line.split(" ");
      return { name, version };
    });
  return { packages: updates("packages"), withheld: updates("withheld") };
}
