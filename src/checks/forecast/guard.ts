import { controllerOf, workloadKey, workloadOf } from "../../kube/objects.js";
import type { Budget } from "../../kube/types.js";
import { groupBy } from "../../util/collections.js";
import type { ClusterModel, Replica } from "./model.js";

const WITHOUT_SCALE = new Set(["Job", "DaemonSet", "Node"]);

function scaled(amount: number | string, total: number): number {
  const number = Number.parseInt(String(amount), 10);
  return String(amount).endsWith("%") ? Math.ceil((number * total) / 100) : number;
}

export function desiredHealthy({ spec }: Budget, expected: number): number {
  if (spec.maxUnavailable !== undefined) return Math.max(0, expected - scaled(spec.maxUnavailable, expected));
  return scaled(spec.minAvailable ?? 0, expected);
}

/** A disruption budget, reckoned as its controller does, over pods that move. */
export class Guard {
  readonly replicas: Replica[];
  /** How many pods it covers when every workload is complete. */
  readonly expected: number;
  readonly desired: number;
  /** It is relative to a replica count that its pods' owners do not have, so it allows nothing. */
  readonly isUncountable: boolean;
  healthy: number;

  constructor(
    readonly budget: Budget,
    model: ClusterModel,
  ) {
    this.replicas = model.select(budget.metadata.namespace, budget.spec.selector);
    const { maxUnavailable, minAvailable } = budget.spec;
    const isRelative = maxUnavailable !== undefined || typeof minAvailable === "string";
    const owned = this.replicas.filter(({ pod }) => controllerOf(pod));
    this.isUncountable =
      isRelative &&
      !budget.status?.disruptionsAllowed &&
      (owned.length === 0 || owned.some(({ pod }) => WITHOUT_SCALE.has(controllerOf(pod)?.kind ?? "")));
    const scale = this.scaleOf(owned, model);
    this.expected = isRelative ? scale : scale + this.replicas.length - owned.length;
    this.desired = desiredHealthy(budget, this.expected);
    this.healthy = this.replicas.filter(({ works, nodeInfo }) => works && nodeInfo).length;
  }

  get isNeverMet(): boolean {
    return this.isUncountable || Math.max(this.expected, this.healthy) <= this.desired;
  }

  /** As the Eviction API answers for a running pod. */
  releases({ works }: Replica): boolean {
    if (!works && this.budget.spec.unhealthyPodEvictionPolicy === "AlwaysAllow") return true;
    if (this.isUncountable) return false;
    return this.healthy > this.desired || (!works && this.desired > 0 && this.healthy >= this.desired);
  }

  private scaleOf(owned: readonly Replica[], model: ClusterModel): number {
    const byWorkload = groupBy(owned, ({ pod }) => {
      const workload = workloadOf(pod);
      return workload && workloadKey(workload);
    });
    let total = 0;
    for (const replicas of byWorkload.values()) {
      const declared = replicas[0] && model.workloadOf(replicas[0].pod)?.spec.replicas;
      if (declared === undefined) return Math.max(owned.length, this.budget.status?.expectedPods ?? 0);
      total += declared;
    }
    return total;
  }
}
