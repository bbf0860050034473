import { z } from "zod";
import type { ApiClient } from "../../kube/client.js";
import type { LiveCluster } from "../../kube/live-cluster.js";
import { releaseNode } from "../../kube/marks.js";
import type { Pod } from "../../kube/types.js";
import type { Member } from "../../survey/types.js";
import type { Notes, PlanContext } from "../step.js";
import { undoScaleUps } from "./scale-up.js";

/** What the steps of one node's turn share. */

export const noArgs = z.strictObject({});
export type NoArgs = z.infer<typeof noArgs>;

/** A NodeBaseline, which the runner records before the turn's first disruptive step. */
export const BASELINE_NOTE = "baseline";
/** The Evicted workloads, by key, which the drain records before it evicts. */
export const EVICTED_NOTE = "evicted";

/** On a cluster of one node the pods have nowhere to go. */
export function hasOtherNodes({ survey }: Pick<PlanContext<unknown>, "survey">): boolean {
  return survey.members.length > 1;
}

export async function returnToService(
  { api, cluster, runNotes }: { api: ApiClient; cluster: LiveCluster; runNotes: Notes },
  { nodeName }: Member,
): Promise<void> {
  const node = await releaseNode(api, nodeName);
  if (node) cluster.observeNode(node);
  await undoScaleUps(api, runNotes, nodeName);
}

function isUnschedulable(pod: Pod): boolean {
  return pod.status.conditions?.some(({ type, status }) => type === "PodScheduled" && status === "False") ?? false;
}

/** The missing pods that a node's turn need not wait for: other turns' and, if it stays cordoned, those that need it. */
export function excusedPods(
  cluster: LiveCluster,
  displaced: ReadonlyMap<string, Record<string, number>>,
  { nodeName }: Member,
): (key: string, pods: readonly Pod[]) => number {
  return (key, pods) => {
    const byOthers = [...displaced].reduce(
      (sum, [name, counts]) => (name === nodeName ? sum : sum + (counts[key] ?? 0)),
      0,
    );
    return byOthers + (cluster.node(nodeName)?.spec.unschedulable ? pods.filter(isUnschedulable).length : 0);
  };
}
