import type { BinarySource, ReleaseOffer } from "../../../host/types.js";
import { KuberollError } from "../../../util/errors.js";
import { sh } from "../../../util/shell.js";
import { compareVersions, minorOf, plainVersion, seriesOf } from "../../../util/version.js";
import {
  BASICS,
  failure,
  type Remote,
  run,
  SCRATCH,
  SECTIONS,
  Sections,
  USE_PROXY,
  withoutCredentials,
} from "../remote.js";
import { APT_LISTS } from "./apt.js";
import { DOWNLOAD, releasesUrl } from "./binaries.js";
import { RPM_LISTS } from "./dnf.js";
import { OWNER, REQUIRE_KUBELET } from "./owner.js";
import { REPOSITORY } from "./repository.js";

/** pkgs.k8s.io answers 403 for a minor that it does not have. */
const NO_SUCH_RELEASE = /(?:error:?|code:|\s) 40[34]\b|HTTPS? Error 40[34]|No matching packages/i;

export async function findRelease(remote: Remote, wanted: string, source: BinarySource): Promise<ReleaseOffer> {
  if (!/^\d+\.\d+(\.\d+)?$/.test(wanted)) throw new KuberollError(`${JSON.stringify(wanted)} is not a version`);
  const script = sh`${BASICS}
${SECTIONS}
${SCRATCH}
${OWNER}
${USE_PROXY}
${REPOSITORY}
${APT_LISTS}
${RPM_LISTS}
${DOWNLOAD}
wanted=${wanted} minor=${minorOf(wanted)} releases=${releasesUrl(source)}
${REQUIRE_KUBELET}
use_proxy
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
offers() { [ "$family" = binary ] || "\${family}_prepare" "$scratch" "$minor" || return; "\${family}_offers" "$scratch"; }
section source
if [ "$family" = binary ]; then printf '%s\n' "\${releases:-the files pushed from the admin host}"
else
  require_repository "$minor"
  printf '%s\n' "$repo_url" | sed -E 's,([/:_-]v?)1\.'"$repo_minor"'(/|$),\11.'"$minor"'\2,'
fi
section offers
(offers) 2>"$scratch/problem" || { section problem; cat "$scratch/problem"; }`;
  const what = `look for Kubernetes ${wanted}`;
  const found = new Sections(await run(remote, what, script));
  const place = withoutCredentials(found.text("source"));
  if (found.has("problem") && !NO_SUCH_RELEASE.test(found.text("problem"))) {
    throw failure(remote, `${what} in ${place}`, found.text("problem"));
  }
  const versionsOf = (name: string): string[] =>
    found
      .lines("offers")
      .filter((line) => line.startsWith(`${name} `) && !/alpha|beta|rc/.test(line))
      .flatMap((line) => plainVersion(line) ?? []);
  const kubeadms = new Set(versionsOf("kubeadm"));
  const versions = [...new Set(versionsOf("kubelet"))].filter(
    (version) => kubeadms.has(version) && seriesOf(version) === seriesOf(wanted),
  );
  return { versions: versions.sort(compareVersions), source: place };
}
