import { verdictOn } from "../../kube/drain/verdict.js";
import { cordonNode } from "../../kube/marks.js";
import { leavesInDrain } from "../../kube/objects.js";
import type { Pod } from "../../kube/types.js";
import { KuberollError } from "../../util/errors.js";
import type { StepContext } from "../context.js";
import { requireMember } from "../context.js";
import { defineStep, type StepResult } from "../step.js";
import { leaveLoadBalancers } from "./load-balancers.js";
import { hasOtherNodes, type NoArgs, noArgs, returnToService } from "./shared.js";
import { awaitWorkloads, recordWorkloads } from "./wait-for-workloads.js";

export async function ensureCordoned(context: StepContext): Promise<StepResult> {
  const { api, cluster, run } = context;
  const { nodeName } = requireMember(context);
  const wasCordoned = cluster.node(nodeName)?.spec.unschedulable === true;
  const node = await cordonNode(api, nodeName, run.id);
  if (!node)
    throw new KuberollError(`Node ${nodeName} has left the cluster`, {
      fix: "Take its host out of the inventory, then run the same command again.",
    });
  cluster.observeNode(node);
  return { changed: !wasCordoned };
}

export const cordon = defineStep<NoArgs>({
  name: "cordon",
  summary: "Cordon",
  phase: "eviction",
  args: noArgs,
  role: "support",
  effect: "cordons",
  appliesTo: hasOtherNodes,
  typicalSeconds: () => 1,
  async apply(context) {
    const { cluster, settings, run } = context;
    const { nodeName } = requireMember(context);
    const result = await ensureCordoned(context);
    // Pods that stay may restart with the node, so they too must be ready again before the next one goes.
    const stays = (pod: Pod): boolean =>
      !settings.drain || verdictOn(pod, settings.drainRules, run.drains.around).action === "skip";
    await recordWorkloads(context, cluster.podsOn(nodeName).filter(leavesInDrain).filter(stays));
    if (!settings.drain) await leaveLoadBalancers(context, nodeName);
    return result;
  },
});

export const uncordon = defineStep<NoArgs>({
  name: "uncordon",
  summary: "Uncordon",
  phase: "health",
  args: noArgs,
  role: "support",
  effect: "uncordons",
  appliesTo: hasOtherNodes,
  typicalSeconds: () => 0,
  async apply(context) {
    const member = requireMember(context);
    await returnToService(context, member);
    const staysCordoned = context.cluster.node(member.nodeName)?.spec.unschedulable === true;
    if (staysCordoned) context.notice("info", "It stays cordoned: that cordon is someone else's.");
    return { changed: !staysCordoned };
  },
  // A node that is not drained has no wait_for_workloads.
  verify: async (context) => (context.settings.drain ? undefined : awaitWorkloads(context)),
});
