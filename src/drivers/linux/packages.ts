import { releasesUrl } from "../../host/job-arguments.js";
import type { BinarySource, PatchChoices, ReleaseOffer, Update, Updates } from "../../host/types.js";
import { MINUTE } from "../../util/duration.js";
import { compareVersions, minorOf, plainVersion, seriesOf } from "../../util/version.js";
import { keyringExpiry } from "./facts/openpgp.js";
import { ask, checked, failure, type Remote, script, withoutCredentials } from "./remote.js";

/** pkgs.k8s.io answers 403 for a minor that it does not have. */
const NO_SUCH_RELEASE = /(?:error:?|code:|\s) 40[34]\b|HTTPS? Error 40[34]|No matching packages/i;

export async function findRelease(remote: Remote, wanted: string, source: BinarySource): Promise<ReleaseOffer> {
  const what = `look for Kubernetes ${checked("release", wanted)}`;
  const found = await ask(remote, what, script("find-release", wanted, minorOf(wanted), releasesUrl(source)));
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
  const keyExpires = keyringExpiry(Buffer.from(found.text("key")));
  return { versions: versions.sort(compareVersions), source: place, keyExpires };
}

export async function findUpdates(remote: Remote, { upgradeRuntime = false }: PatchChoices): Promise<Updates> {
  const found = await ask(remote, "list its updates", script("find-updates", upgradeRuntime), {
    timeoutMs: 10 * MINUTE,
  });
  const updates = (section: string): Update[] =>
    found.lines(section).map((line) => {
      const [name = "", version = ""] = line.split(" ");
      return { name, version };
    });
  return { packages: updates("packages"), withheld: updates("withheld") };
}
