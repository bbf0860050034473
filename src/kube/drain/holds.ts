import { plural } from "../../util/text.js";
import { heedsCordon } from "../fit.js";
import type { LiveCluster } from "../live-cluster.js";
import { isOurCordon } from "../marks.js";
import { guards, isServing, keyOf } from "../objects.js";
import type { Budget, Pod } from "../types.js";
import type { Verdict } from "./verdict.js";

/** Why a pod keeps a drain from ending. */
export interface Hold {
  /** Follows the pod's name in a sentence. */
  reason: string;
  /** The ways out, as a sentence with no full stop. */
  fix: string;
}

/** Follows the name of a PodDisruptionBudget. */
export function allowsNone(healthy: number, desired: number): string {
  return `allows 0 disruptions (${plural(healthy, "pod is", "pods are")} healthy, and ${desired} must stay so)`;
}

export function heldByBudget(budget: Budget): Hold {
  const { desiredHealthy = 0, currentHealthy = 0 } = budget.status ?? {};
  return {
    reason: `cannot be evicted: PodDisruptionBudget ${keyOf(budget)} ${allowsNone(currentHealthy, desiredHealthy)}`,
    fix: "Add a replica, relax the PodDisruptionBudget, or give the pod `action: delete` in kuberoll_drain_rules",
  };
}

/** A pod that came back despite the cordon goes down with its node, and no eviction asks its PodDisruptionBudget then. */
function heldForRoom(cluster: LiveCluster, pod: Pod): Hold | undefined {
  const staysUp = ({ spec: { nodeName = "" } }: Pod): boolean => {
    const node = cluster.node(nodeName);
    return nodeName !== pod.spec.nodeName && node !== undefined && !isOurCordon(node);
  };
  for (const budget of cluster.budgetsOf(pod)) {
    const desired = budget.status?.desiredHealthy ?? 0;
    const others = [...cluster.pods()].filter((other) => guards(budget, other) && isServing(other) && staysUp(other));
    if (others.length >= desired) continue;
    return {
      reason: `came back despite the cordon, and PodDisruptionBudget ${keyOf(budget)} has no room for its restart (${plural(others.length, "pod is", "pods are")} healthy elsewhere, and ${desired} must be)`,
      fix: "Add a replica elsewhere, relax the PodDisruptionBudget, or give the pod `action: skip` in kuberoll_drain_rules",
    };
  }
  return undefined;
}

/** Why a node may not be disrupted yet, on account of a pod that is not going to be evicted. */
export function heldInPlace(cluster: LiveCluster, pod: Pod, { action, reason }: Verdict): Hold | undefined {
  if (action !== "wait") return action === "evict" ? heldForRoom(cluster, pod) : undefined;
  return {
    reason: `is left to finish: ${reason}`,
    fix: "Let it finish, raise --drain-timeout, or give the pod `action: evict` in kuberoll_drain_rules",
  };
}

/** Whether a drain that has ended must begin again for this pod. */
export function needsDraining(cluster: LiveCluster, pod: Pod, verdict: Verdict, isChanged: boolean): boolean {
  if (verdict.action === "skip") return false;
  return heedsCordon(pod) || (!isChanged && heldInPlace(cluster, pod, verdict) !== undefined);
}
