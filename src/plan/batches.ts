import type { Variables } from "../ansible/inventory/types.js";
import { isOurCordon } from "../kube/marks.js";
import { isMirror, isReady, zoneOf } from "../kube/objects.js";
import { controlPlaneVersions } from "../survey/components.js";
import { resolveShare } from "../survey/settings.js";
import type { Member, Survey } from "../survey/types.js";
import { parseShare } from "../survey/variable-kinds.js";
import { groupBy } from "../util/collections.js";
import { InputError } from "../util/errors.js";
import { isOlder } from "../util/version.js";
import type { Play } from "./playbook/types.js";
import type { HostPlay, ScheduledPlay } from "./schedule-types.js";
import type { Scope } from "./scope.js";

function isLeftUnwell({ cluster }: Survey, { node, nodeName, isControlPlane }: Member): boolean {
  const hasSickPod =
    isControlPlane &&
    cluster.value?.pods.some((pod) => pod.spec.nodeName === nodeName && isMirror(pod) && !isReady(pod));
  return hasSickPod || (node !== undefined && (isOurCordon(node) || !isReady(node)));
}

/** Work that was cut short goes first, then control planes, then the workers: zone by zone if several go at once. */
function inSafeOrder(hostPlays: HostPlay[], survey: Survey, scope: Scope): HostPlay[] {
  const configured = survey.cluster.value?.configuredVersion;
  // `kubeadm upgrade apply` must be finished on the host where it was begun.
  const isAheadOfConfig = (member: Member): boolean =>
    configured !== undefined &&
    controlPlaneVersions(member).some((version) => version === undefined || isOlder(configured, version));
  const rank = ({ begun, member }: HostPlay): number => {
    if (begun) return 0;
    // The node that the upgrade left sick or cordoned would hold up all others.
    if (survey.goesBack && member && isLeftUnwell(survey, member)) return 0.5;
    if (!member?.isControlPlane) return 3;
    return isAheadOfConfig(member) ? 1 : 2;
  };
  const byZone =
    scope.maxUnavailable > 1
      ? [
          ...groupBy(hostPlays, ({ member }) =>
            member?.isControlPlane ? "" : member?.node && zoneOf(member.node),
          ).values(),
        ].flat()
      : hostPlays;
  return byZone.toSorted((a, b) => rank(a) - rank(b));
}

function serialOf(play: Play, vars: Variables, total: number): number[] {
  return play.serial.map((written) => {
    const share = parseShare(String(vars.render(written)));
    if (share) return resolveShare(share, total);
    throw new InputError(`${play.source}: serial is ${JSON.stringify(vars.render(written))}`, {
      fix: "Make it a count or a share, such as 3 or 10%.",
    });
  });
}

/** No batch is wider than the `serial` of a play whose tasks its drains have taken. */
export function batchSizes(play: Play, hostPlays: readonly HostPlay[]): number[] {
  if (!hostPlays[0]) return [];
  const sizes = serialOf(play, hostPlays[0].vars, hostPlays.length);
  const carried = hostPlays.flatMap(({ tasks }) =>
    tasks.flatMap(({ pending, guest }) => (pending && guest?.isCarried ? guest : [])),
  );
  const limits = [...groupBy(new Set(carried), (guest) => guest.play)].flatMap(([play, [first, ...others]]) =>
    first ? serialOf(play, first.vars, others.length + 1).slice(-1) : [],
  );
  if (limits.length === 0) return sizes;
  return (sizes.length > 0 ? sizes : [hostPlays.length]).map((size) => Math.min(size, ...limits));
}

/** As Ansible's `serial`, except that disruptive work repeats the last size as a sliding window. */
export function inBatches(
  hostPlays: HostPlay[],
  sizes: readonly number[],
  maxUnavailable: number | undefined,
): ScheduledPlay["batches"] {
  const batches: ScheduledPlay["batches"] = [];
  for (let at = 0; at < hostPlays.length; ) {
    const size = sizes[Math.min(batches.length, sizes.length - 1)] ?? hostPlays.length;
    const slides = maxUnavailable !== undefined && batches.length >= sizes.length - 1;
    const end = slides ? hostPlays.length : at + size;
    batches.push({ hostPlays: hostPlays.slice(at, end), width: Math.min(size, maxUnavailable ?? size) });
    at = end;
  }
  return batches;
}

/** For a play that disturbs nodes. Those whose drain has stuck before go last, and singly. */
export function inWindows(
  hostPlays: HostPlay[],
  sizes: readonly number[],
  survey: Survey,
  scope: Scope,
): ScheduledPlay["batches"] {
  const untried = hostPlays.filter(({ isPutOff }) => !isPutOff);
  const putOff = hostPlays.filter(({ isPutOff }) => isPutOff);
  return [
    ...inBatches(inSafeOrder(untried, survey, scope), sizes, scope.maxUnavailable),
    ...inBatches(putOff, [1], undefined),
  ];
}
