import { flagsKubeadmDrops, hasFlag } from "../kube/releases/lookup.js";
import { type EtcdMove, etcdMoves } from "../survey/etcd-path.js";
import type { Member } from "../survey/types.js";
import { listOf } from "../util/text.js";
import { imageVersion, isOlder, minorOf, seriesOf } from "../util/version.js";
import { CLUSTER, type Draft, reached } from "./findings.js";
import { clusterPlaces, hostPlaces, type Place } from "./setting-places.js";
import type { CheckInput, Finding } from "./types.js";

export const ETCD_PATH = "etcd-version-path";

/** Judges each control plane by the etcd that it will really run, which a pinned image decides if there is one. */
export function checkEtcdVersion(input: CheckInput): Finding[] {
  const { survey, path, changing } = input;
  const shared = clusterPlaces(survey).filter(({ program }) => program === "etcd");
  const findings = reached(changing).flatMap((member) =>
    etcdMoves(survey, member, path).flatMap((move): Finding[] => {
      const own = hostPlaces(member.facts.node).filter(({ program }) => program === "etcd");
      const about = (subject: string) => (draft: Draft) => ({ ...draft, subject });
      return [
        ...tooOld(input, move).map(about(CLUSTER)),
        ...seriesChange(input, member, move).map(about(etcdSubject(move))),
        ...shared.flatMap((place) => removedFlags(input, move, place, [])).map(about("kube-system/kubeadm-config")),
        ...own.flatMap((place) => removedFlags(input, move, place, shared)).map(about(member.name)),
      ];
    }),
  );
  return [...new Map(findings.map((finding) => [finding.subject + finding.message, finding])).values()];
}

/** Each series is accepted by itself. */
export function etcdSubject({ to }: EtcdMove): string {
  return `etcd-${seriesOf(to)}`;
}

function tooOld({ survey }: CheckInput, { version, to, pinnedBy }: EtcdMove): Draft[] {
  const needed = survey.releases.etcd.findLast(({ neededFrom = Infinity }) => neededFrom <= minorOf(version));
  if (!needed || !pinnedBy || !isOlder(to, `${needed.series}.0`)) return [];
  return [
    {
      id: "etcd-too-old",
      severity: "blocker",
      message: `${pinnedBy} keeps etcd at ${seriesOf(to)}, and from 1.${needed.neededFrom} kubeadm gives it flags that only ${needed.series} knows.`,
      fix: `Take that out, or make it a ${needed.series} release.`,
      ifAccepted: "The run fails when etcd does not start, unless a patch takes those flags out.",
      stops: "etcd",
    },
  ];
}

function seriesChange(input: CheckInput, member: Member, { version, from, to, enters, waypoint }: EtcdMove): Draft[] {
  const [next, further] = enters;
  const lead = `${seriesOf(version)} takes etcd from ${seriesOf(from)} to ${seriesOf(to)}`;
  if (next && further) {
    const fix = `Pin etcd.local.imageTag in ConfigMap kube-system/kubeadm-config to a ${next.series} release for one upgrade.`;
    return [{ id: ETCD_PATH, severity: "blocker", message: `${lead}, and etcd can go only one minor at a time.`, fix }];
  }
  if (!next || !isOlder(from, next.comingFrom)) return [];
  const why = `${lead}, which etcd's makers call safe only from ${next.comingFrom} on`;
  if (!waypoint) {
    const message = `${why}. A member has gone ahead already, so the others follow as they are.`;
    const fix = "Afterwards, check that `etcdctl member list` has no member that was removed long ago.";
    return [{ id: ETCD_PATH, severity: "warning", message, fix }];
  }
  const obstacle = obstacleTo(input, member, version, waypoint);
  if (obstacle) {
    const ifAccepted = `etcd goes straight to ${seriesOf(to)}. Members that were removed long ago may come back, and cost it its quorum.`;
    return [
      { id: ETCD_PATH, severity: "blocker", message: `${why}. ${obstacle.message}`, fix: obstacle.fix, ifAccepted },
    ];
  }
  const message = `${why}. So each member first goes to ${waypoint}, one at a time.`;
  return [{ id: ETCD_PATH, severity: "info", message, fix: "If you mirror images, mirror that one too." }];
}

function obstacleTo(
  { survey, path, target, etcdUpdates = [] }: CheckInput,
  member: Member,
  version: string,
  image: string,
): Pick<Draft, "message" | "fix"> | undefined {
  const isShort = (other: Member): boolean =>
    other === member ||
    (other.components.etcd !== undefined && !other.facts) ||
    etcdMoves(survey, other, path).some((move) => move.version === version && move.waypoint);
  const leftOut = survey.members
    .filter((other) => isShort(other) && !etcdUpdates.some((it) => it.host === other.name && it.version === version))
    .filter(({ components }) => isOlder(components.etcd, imageVersion(image) ?? ""));
  if (leftOut.length > 0) {
    return {
      message: `This run would not update it first on ${listOf(leftOut.map(({ name }) => name))}.`,
      fix: `Include every control plane, and the built-in playbook's update_etcd play ahead of any kubeadm_upgrade. Or put ${image} in etcd.yaml yourself, on one control plane at a time.`,
    };
  }
  if (target?.images.value?.[image] !== "missing") return undefined;
  return {
    message: `Neither the control plane nor its registry has ${image}.`,
    fix: "Copy that image to the registry, or load it on every control plane.",
  };
}

/** `sources` are where kubeadm takes a manifest's flags from, and what is reported there is not reported again. */
function removedFlags({ survey }: CheckInput, move: EtcdMove, place: Place, sources: readonly Place[]): Draft[] {
  const kubeadms = flagsKubeadmDrops(survey.releases);
  const isCopy = (flag: string): boolean =>
    hasFlag(kubeadms, flag) || sources.some(({ flags }) => flags.includes(flag));
  const gone = move.enters.flatMap(({ series, removedFlags }) =>
    place.flags
      .filter((flag) => hasFlag(removedFlags, flag) && !(place.isGenerated && isCopy(flag)))
      .map((flag) => `--${flag} (gone in etcd ${series})`),
  );
  if (gone.length === 0) return [];
  return [
    {
      id: "removed-flag",
      severity: "blocker",
      message: `${place.where} gives etcd ${listOf([...new Set(gone)], 20)}, so the etcd of ${seriesOf(move.version)} would not start.`,
      fix: `Remove that from ${place.where}.`,
      ifAccepted: "The run fails when the new etcd does not start, unless the setting has gone by then.",
      stops: "etcd",
    },
  ];
}
