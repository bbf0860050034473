import type { LiveCluster } from "../../kube/live-cluster.js";
import { manifestOf } from "../../survey/components.js";
import { controlPlanesOf } from "../../survey/members.js";
import type { Survey } from "../../survey/types.js";
import type { Clock } from "../../util/clock.js";
import { SECOND } from "../../util/duration.js";

const ELECTED = ["kube-controller-manager", "kube-scheduler"] as const;
const SLACK_MS = 1.5 * SECOND;
/** A longer gap between two renewals was an outage, not the holder's pace. */
const SLOWEST_PACE_MS = 30 * SECOND;

/**
 * With no leading controller manager nothing updates endpoints or budgets, so an eviction would drop requests.
 * Its pod reads Ready well before it leads: only renewals of its Lease, seen as they happen, show that it does.
 */
export function awaitedLeader(
  cluster: LiveCluster,
  survey: Survey,
  clock: Clock,
  since: number = Number.NEGATIVE_INFINITY,
): string | undefined {
  const manifests = controlPlanesOf(survey).find((member) => member.facts)?.facts?.node.manifests ?? [];
  for (const component of ELECTED) {
    if (manifestOf(manifests, component)?.content.includes("--leader-elect=false")) continue;
    const { seenAt = [], paceMs = SLOWEST_PACE_MS } = cluster.renewalsOf(component) ?? {};
    const [earlier, latest] = seenAt;
    const isRenewing =
      earlier !== undefined &&
      latest !== undefined &&
      latest > since &&
      latest - earlier <= SLOWEST_PACE_MS &&
      clock.now() - latest <= Math.min(latest - earlier, paceMs) + SLACK_MS;
    if (!isRenewing) return `${component} to renew its Lease`;
  }
  return undefined;
}
