import type { ApiClient } from "../../kube/client.js";
import { isNamedIn, whyNoScaleUp } from "../../kube/drain/scale-up.js";
import { isServing, ownerSubject, type WorkloadRef, workloadOf } from "../../kube/objects.js";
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

function setReplicas(api: ApiClient, workload: WorkloadRef, from: number, to: number): Promise<unknown> {
  return api.update<Workload>(objectPath(Collection.deployments, workload), ({ spec }) =>
    spec.replicas === from ? { spec: { replicas: to } } : undefined,
  );
}

/** Gives a second replica to each Deployment, of those that the user named, that has only one. */
export async function scaleUpSingles(
  { api, settings: { scaleUp }, journal, notice, run }: StepContext,
  node: string,
  pods: readonly Pod[],
): Promise<void> {
  const { around } = run.drains;
  for (const pod of pods.filter((it) => isNamedIn(scaleUp, it) && isServing(it))) {
    const workload = workloadOf(pod);
    const name = ownerSubject(pod);
    if (!workload || whyNoScaleUp(scaleUp, pod, around) || !around.otherNodeFor(pod)) continue;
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
