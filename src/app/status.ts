import { checkMembership } from "../checks/membership.js";
import type { Site } from "../host/backend.js";
import { ApiReader } from "../kube/client.js";
import { LiveCluster } from "../kube/live-cluster.js";
import { readRunState } from "../survey/read-run.js";
import { type ClusterStatus, statusOf } from "../survey/status.js";
import { reachedControlPlanes, surveyCluster } from "../survey/survey.js";
import type { Survey } from "../survey/types.js";
import { systemClock } from "../util/clock.js";
import { BlockedError } from "../util/errors.js";
import { maskSecrets } from "../util/mask.js";
import { ClusterWatch } from "./watch.js";

const BRIEFLY = { depth: "system", glance: true } as const;

/** What makes the picture itself wrong or incomplete, as opposed to showing an ailing cluster. */
export function refuseBadInventory(survey: Survey): void {
  const blockers = checkMembership(survey).filter(({ severity }) => severity === "blocker");
  if (blockers.length === 0) return;
  throw new BlockedError("This is not the whole picture of the cluster", {
    details: blockers.slice(0, 20).map(({ message }) => message),
    fix: blockers[0]?.fix,
  });
}

/** Shows what there is to see, and only then throws if that is not the whole cluster. */
export async function showStatus(
  site: Site,
  limit: string | undefined,
  show: (status: ClusterStatus) => void,
): Promise<void> {
  const survey = await surveyCluster(site, { limit, ...BRIEFLY });
  show(maskSecrets(statusOf(survey), site.inventory.secrets()));
  refuseBadInventory(survey);
}

export async function openWatch(site: Site, limit: string | undefined): Promise<ClusterWatch> {
  const survey = await surveyCluster(site, { limit, ...BRIEFLY });
  const controlPlanes = reachedControlPlanes(site, survey);
  if (controlPlanes.length === 0) refuseBadInventory(survey);
  // A person watches in real time, even if the hosts' time is virtual.
  const cluster = new LiveCluster(new ApiReader(controlPlanes), systemClock);
  return new ClusterWatch(cluster, systemClock, () => readRunState(controlPlanes));
}
