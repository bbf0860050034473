import type { PackageName } from "../../../host/facts.js";
import type { BinarySource, Job } from "../../../host/types.js";
import { type Script, sh } from "../../../util/shell.js";
import { minorOf } from "../../../util/version.js";
import { USE_PROXY } from "../remote.js";
import { APT, APT_LISTS } from "./apt.js";
import { BINARIES, DOWNLOAD, releasesUrl } from "./binaries.js";
import { RPM, RPM_LISTS } from "./dnf.js";
import { INERT } from "./inert.js";
import { OWNER, REQUIRE_KUBELET, stageFolder } from "./owner.js";
import { REPOSITORY } from "./repository.js";

/** Each family (apt, rpm, binary) has the same functions under its own prefix. The host picks its own. */
export const INSTALLERS = sh`${OWNER}
${USE_PROXY}
${REPOSITORY}
${APT_LISTS}
${APT}
${RPM_LISTS}
${RPM}
${DOWNLOAD}
${BINARIES}
kubernetes_packages="kubeadm kubelet kubectl kubernetes-cni cri-tools"
# Runs a command again, for up to ten minutes, while another program holds the package database.
patiently() {
  tries=0
  until "$@" >"$work/output" 2>&1; do
    if [ $((tries += 1)) -gt 300 ] || ! grep -qE 'locked by|Could not get lock|transaction lock' "$work/output"; then
      cat "$work/output" >&2
      return 1
    fi
    [ "$tries" != 1 ] || echo "Waiting for another program to release the package database."
    sleep 2
  done
  cat "$work/output"
}
revision_of() {
  awk -v name="$1" -v version="$version" '
    { plain = $2; sub(/^[0-9]+:/, "", plain); sub(/-.*/, "", plain) }
    $1 == name && plain == version { print $2 }' "$stage/offers" | sort -V | tail -n 1 | grep . ||
    die "the repository does not offer $1 $version"
}
# Sets the holds however the script ends. In the trap set -e is off, and a bare return gives the script's own status.
hold_at_exit() {
  holds=$*
  trap 'code=$?; "\${family}_hold" $holds || code=1; exit $code' EXIT
  trap 'exit 143' TERM
}
# install_staged NAME...: a repair finishes from the stage that is on record.
install_staged() {
  echo "$stage" >"$state/installing"
  sync "$state/installing"
  "\${family}_install" "$@"
  rm "$state/installing"
}
use_proxy`;

function release(version: string): Script {
  return sh`version=${version} minor=${minorOf(version)} stage=${stageFolder(version)}`;
}

export function stageScript(version: string, source: BinarySource): Script {
  return sh`${release(version)} releases=${releasesUrl(source)}
mkdir -p "$stage"
exec 8<"$stage"
flock 8
[ ! -e "$stage/ready" ] || exit 0
${INSTALLERS}
${REQUIRE_KUBELET}
find "$stage" -mindepth 1 -maxdepth 1 ! -name pushed -exec rm -rf {} +
"\${family}_stage" kubeadm kubelet kubectl
"\${family}_unpack_kubeadm"
chmod 755 "$stage/kubeadm"
[ "$(version_of kubeadm "$stage/kubeadm")" = "$version" ] ||
  die "$stage/kubeadm does not run as $version. Is it for this architecture, and is $state mounted without noexec?"
sync "$stage/kubeadm"
: >"$stage/ready"`;
}

const INSTALL_ALL = sh`[ -z "$needed" ] || install_staged $needed
[ "$family" = binary ] || point_repository "$minor" forward`;

const INSTALL_INERT = sh`${INERT}
inert=
for name in $needed; do
  if "\${family}_is_inert" "$name"; then inert="$inert $name"
  else echo "$name is left for later: its package may do more than replace its program."
  fi
done
[ -z "$inert" ] || install_staged $inert`;

export function installScript({ version, packages, hold, onlyInert }: Extract<Job, { kind: "install" }>): Script {
  return sh`${release(version)}
${INSTALLERS}
${REQUIRE_KUBELET}
hold_at_exit ${hold}
${onlyInert ? sh`` : sh`"\${family}_repair"`}
needed=
for name in ${packages}; do
  packaged=$("\${family}_version" "$name")
  found=$packaged
  # After a rollback the kubelet's binary may be older than its package.
  if [ -z "$found" ] || { [ "$name" = kubelet ] && [ "$family" != binary ]; }; then found=$(binary_version "$name"); fi
  if is_newer "$found" "$version"; then
    [ "$name" != kubelet ] || die "the installed kubelet is $found, and kuberoll does not downgrade it to $version"
    echo "$name stays at $found, which is newer."
  elif [ "$found" != "$version" ] || [ "$packaged" != "$version" ]; then
    needed="$needed $name"
  fi
done
[ -z "$needed" ] || [ -e "$stage/ready" ] || die "$version has not been staged"
${onlyInert ? INSTALL_INERT : INSTALL_ALL}`;
}

export function repairScript(hold: PackageName[]): Script {
  return sh`${INSTALLERS}
${REQUIRE_KUBELET}
hold_at_exit ${hold}
"\${family}_repair"`;
}

export function restoreKubeletScript(version: string, hold: PackageName[]): Script {
  return sh`${release(version)}
kept=$state/kept/$version
[ -f "$kept/files" ] || die "no kubelet $version has been kept"
${INSTALLERS}
${REQUIRE_KUBELET}
hold_at_exit ${hold}
if [ "$family" != binary ]; then
  # A subshell that is tested would ignore set -e, so its status is read afterwards.
  set +e
  (
    set -e
    "\${family}_repair"
    [ "$("\${family}_version" kubelet)" != "$version" ] || exit 0
    if [ ! -e "$stage/ready" ]; then
      stage=$kept/package
      rm -rf "$stage"
      "\${family}_stage" kubelet
    fi
    install_staged kubelet
  )
  [ $? = 0 ] || echo "The package of kubelet $version could not be installed, so only its binary goes back." >&2
  set -e
  point_repository "$minor" back
fi
cmp -s "$kept/kubelet" "$kubelet" || replace_binary "$kept/kubelet" "$kubelet"
while IFS= read -r file; do
  if cmp -s "$kept/root$file" "$file"; then continue; fi
  mkdir -p "\${file%/*}"
  cp -p "$kept/root$file" "\${file%/*}/.kuberoll"
  put_in_place "\${file%/*}/.kuberoll" "$file"
done <"$kept/files"`;
}
