import { z } from "zod";
import type { LiveCluster } from "../../kube/live-cluster.js";
import { releaseNode } from "../../kube/marks.js";
import { isUnschedulable } from "../../kube/objects.js";
import type { Pod } from "../../kube/types.js";
import { playEntry } from "../../survey/journal-entries.js";
import type { Member } from "../../survey/types.js";
import type { HostContext, PlanContext } from "../context.js";
import type { Evicted } from "../gates/workloads.js";
import { undoScaleUps } from "./scale-up.js";

export const noArgs = z.strictObject({});
export type NoArgs = z.infer<typeof noArgs>;

/** By key: the workloads whose pods are evicted from the node, or may restart on it. Recorded beforehand. */
export const EVICTED = playEntry<Record<string, Evicted>>("evicted");

/** On a cluster of one node the pods have nowhere to go. */
export function hasOtherNodes({ survey }: Pick<PlanContext, "survey">): boolean {
  return survey.members.length > 1;
}

export async function returnToService(
  context: Pick<HostContext, "api" | "cluster" | "journal">,
  { nodeName }: Member,
): Promise<void> {
  const node = await releaseNode(context.api, nodeName);
  if (node) context.cluster.observeNode(node);
  await undoScaleUps(context, nodeName);
}

/** The missing pods that need not be waited for on a node's account: other nodes' and, if it stays cordoned, those that need it. */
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
