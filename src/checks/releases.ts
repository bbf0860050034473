import { kubeadmFlagsFile } from "../host/facts.js";
import { flagsKubeadmDrops, hasFlag, newestKnownMinor, releaseOf } from "../kube/releases/lookup.js";
import type { BadRelease, ReleaseData } from "../kube/releases/schema.js";
import { DAY } from "../util/duration.js";
import { listOf } from "../util/text.js";
import { isOlder, minorOf, oldest, seriesOf } from "../util/version.js";
import { CLUSTER, type ReachedMember, reached } from "./findings.js";
import { fromText } from "./setting-places.js";
import { ahead, controlPlanePath, enters } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

const STALE_AFTER_MS = 183 * DAY;
const NEWER_DATA = "Use a newer kuberoll, or give --release-data a newer file (see docs/releases.md).";

function kubeadmsKubeletFlags({ facts }: ReachedMember): string[] | undefined {
  const file = kubeadmFlagsFile(facts.node.kubelet);
  return file && fromText("kubelet", file.path, file.content).flags;
}

/** By a bad release's `onlyIf`, whether its fault strikes on that host. */
const CONDITIONS = new Map<string, (member: ReachedMember, releases: ReleaseData) => boolean>([
  [
    "worker-named-otherwise",
    ({ isControlPlane, nodeName, facts }) => !isControlPlane && nodeName !== facts.hostname.toLowerCase(),
  ],
  ["no-kubelet-flags", (member) => kubeadmsKubeletFlags(member)?.length === 0],
  [
    "only-dropped-kubelet-flags",
    (member, releases) => {
      const flags = kubeadmsKubeletFlags(member) ?? [];
      const dropped = flagsKubeadmDrops(releases);
      return flags.length > 0 && flags.every((flag) => hasFlag(dropped, flag));
    },
  ],
]);

export function checkReleases(input: CheckInput): Finding[] {
  const { survey, path, changing } = input;
  const { minors, badReleases } = survey.releases;
  const from = oldest(changing.map(({ kubeletVersion }) => kubeletVersion));
  const notes = minors
    .filter(({ minor }) => changing.length > 0 && enters(path, from, minor))
    .flatMap(({ minor, notes }) =>
      notes.map(
        ({ text, fix }): Finding => ({
          id: "release-note",
          severity: "info",
          subject: CLUSTER,
          message: `In 1.${minor}, ${text}`,
          fix,
        }),
      ),
    );
  const bad = badReleases.flatMap((each) => badRelease(each, input));
  return [...bad, ...beyondData(input), ...provisionalData(input), ...staleData(input), ...notes];
}

/** The bad version that a run along `path` installs, or leaves if it starts at `from`. */
function versionMet({ versions, when }: BadRelease, path: readonly string[], from?: string): string | undefined {
  if (when === "entering") return path.find((step) => versions.includes(step));
  return [from, ...path].find((step) => step && versions.includes(step) && isOlder(step, path.at(-1) ?? step));
}

function badRelease(bad: BadRelease, input: CheckInput): Finding[] {
  const { survey, path, changing } = input;
  const { severity, problem, fix, onlyIf = "" } = bad;
  const ifAccepted = severity === "blocker" ? "The run goes ahead all the same." : undefined;
  const finding = { id: "bad-release", severity, subject: CLUSTER, fix, ifAccepted };
  const strikes = CONDITIONS.get(onlyIf);
  if (!strikes) {
    const from = oldest(changing.map(({ components }) => components["kube-apiserver"]));
    const version = versionMet(bad, controlPlanePath(input), from);
    return version ? [{ ...finding, message: `${version} ${problem}` }] : [];
  }
  const struck = reached(changing).flatMap((member) => {
    const from = member.components["kube-apiserver"] ?? member.kubeletVersion;
    const version = versionMet(bad, ahead(path, from), from);
    return version && strikes(member, survey.releases) ? [{ host: member.name, version }] : [];
  });
  const hosts = struck.map(({ host }) => host);
  const message = `${struck[0]?.version} ${problem} That applies to ${listOf(hosts)}.`;
  return hosts.length > 0 ? [{ ...finding, hosts, message }] : [];
}

function beyondData({ survey, path }: CheckInput): Finding[] {
  const newest = newestKnownMinor(survey.releases);
  const unknown = path.find((step) => minorOf(step) > newest);
  if (!unknown) return [];
  return [
    {
      id: "version-unknown",
      severity: "blocker",
      subject: CLUSTER,
      message: `The release data goes up to 1.${newest}, so kuberoll cannot tell what ${seriesOf(unknown)} and later remove or need.`,
      fix: `${NEWER_DATA} Or read the release's urgent upgrade notes, and accept this.`,
      ifAccepted: "The run goes ahead without those checks.",
    },
  ];
}

function provisionalData({ survey, path, changing }: CheckInput): Finding[] {
  const isEntered = (step: string): boolean =>
    changing.some(({ kubeletVersion }) => enters(path, kubeletVersion, minorOf(step)));
  const step = path.find((each) => releaseOf(survey.releases, each)?.provisional && isEntered(each));
  if (!step) return [];
  return [
    {
      id: "release-data-provisional",
      severity: "warning",
      subject: CLUSTER,
      message: `The release data was generated before ${seriesOf(step)} came out. What that minor removes or needs was added from its notes, and may be incomplete.`,
      fix: NEWER_DATA,
    },
  ];
}

function staleData({ survey, path }: CheckInput): Finding[] {
  const { releases, takenAt } = survey;
  if (path.length === 0 || takenAt - Date.parse(releases.asOf) <= STALE_AFTER_MS) return [];
  return [
    {
      id: "release-data-stale",
      severity: "warning",
      subject: CLUSTER,
      message: `The release data is from ${releases.asOf}, over six months ago, so it may lack faults that were found since.`,
      fix: NEWER_DATA,
    },
  ];
}
