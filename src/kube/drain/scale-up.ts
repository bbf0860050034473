import { ownerSubject } from "../objects.js";
import type { Pod } from "../types.js";
import type { Surroundings } from "./surroundings.js";

/** Whether `--scale-up` names the pod's workload. */
export function isNamedIn(scaleUp: readonly string[], pod: Pod): boolean {
  return scaleUp.includes("all") || scaleUp.includes(ownerSubject(pod));
}

/** Why a single replica that `--scale-up` names cannot have a second beside it, as a clause. */
export function whyNoScaleUp(scaleUp: readonly string[], pod: Pod, around: Surroundings): string | undefined {
  const workload = around.workloadOf(pod);
  if (workload?.kind !== "Deployment") return "only a Deployment is scaled up";
  const claim = around.exclusiveClaimOf(pod);
  if (claim) return `only one node at a time can mount its claim ${claim}`;
  const runsAlone = workload.spec.strategy?.type === "Recreate" && !scaleUp.includes(ownerSubject(pod));
  return runsAlone ? "its strategy is Recreate, so it must be named to have two replicas at once" : undefined;
}
