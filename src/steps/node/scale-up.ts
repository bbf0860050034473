import type { ApiClient } from "../../kube/client.js";
import type { LiveCluster } from "../../kube/live-cluster.js";
import { type WorkloadRef, workloadOf } from "../../kube/objects.js";
import { Collection, objectPath } from "../../kube/paths.js";
import type { Pod, Workload } from "../../kube/types.js";
import { runEntry } from "../../survey/journal-entries.js";
import type { HostContext, StepContext } from "../context.js";

/** By `namespace/name`. */
const SCALED_UP = runEntry<Record<string, ScaleUp>>("scaled-up");

interface ScaleUp extends WorkloadRef {
  /** The node whose drain it serves. */
  node: string;
}

/** A budget's `expectedPods` also counts a replica that is still stopping, after the last node's scale-up. */
function isHeldByBudget(cluster: LiveCluster, pod: Pod): boolean {
  return cluster.budgetsOf(pod).some(({ status }) => status?.desiredHealthy === 1 && status.currentHealthy <= 1);
}

function setReplicas(api: ApiClient, workload: WorkloadRef, from: number, to: number): Promise<unknown> {
  return api.update<Workload>(objectPath(Collection.deployments, workload), ({ spec }) =>
    spec.replicas === from ? { spec: { replicas: to } } : undefined,
  );
}

/** Gives a second replica to each Deployment, of those that the user named, whose only one is held by its budget. */
export async function scaleUpGuardedSingles(
  { api, cluster, settings, journal, notice }: StepContext,
  node: string,
  pods: readonly Pod[],
): Promise<void> {
  for (const pod of pods) {
    const workload = workloadOf(pod);
    const name = `${workload?.namespace}/${workload?.name}`;
    if (
      workload?.kind !== "Deployment" ||
      !settings.scaleUp.some((entry) => entry === "all" || entry === name) ||
      !isHeldByBudget(cluster, pod)
    )
      continue;
    if ((await api.find<Workload>(objectPath(Collection.deployments, workload)))?.spec.replicas !== 1) continue;
    await journal.set(SCALED_UP, { ...journal.get(SCALED_UP), [name]: { ...workload, node } });
    await setReplicas(api, workload, 1, 2);
    notice("info", `Deployment ${name} has a second replica until its pod has left.`);
  }
}

/** Takes the second replica away again, for one node's drain or for all. A count that someone else has set stays. */
export async function undoScaleUps(
  { api, journal }: Pick<HostContext, "api" | "journal">,
  node?: string,
): Promise<void> {
  const outstanding = (): Record<string, ScaleUp> => journal.get(SCALED_UP) ?? {};
  for (const [name, scaleUp] of Object.entries(outstanding())) {
    if (node !== undefined && scaleUp.node !== node) continue;
    await setReplicas(api, scaleUp, 2, 1);
    const { [name]: _undone, ...others } = outstanding();
    await journal.set(SCALED_UP, others);
  }
}
