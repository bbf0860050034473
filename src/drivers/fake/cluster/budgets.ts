import { controllerOf, isServing } from "../../../kube/objects.js";
import type { Budget, Pod } from "../../../kube/types.js";
import type { Model } from "../model.js";
import { ownerKey } from "./indexes.js";
import { findWorkload } from "./workloads.js";

function scaled(amount: number | string, total: number): number {
  return typeof amount === "number" ? amount : Math.ceil((Number.parseInt(amount, 10) * total) / 100);
}

/** The sum of the owners' replicas. Undefined when an owner has no scale, which makes the real controller give up. */
function expectedScale(model: Model, pods: Pod[]): number | undefined {
  const scales = new Map<string, number>();
  for (const pod of pods) {
    const kind = controllerOf(pod)?.kind;
    if (kind === "DaemonSet" || kind === "Job") return undefined;
    const owner = ownerKey(pod);
    if (!kind || scales.has(owner)) continue;
    scales.set(owner, findWorkload(model, owner)?.spec.replicas ?? model.index.family(owner).all.size);
  }
  return [...scales.values()].reduce((sum, scale) => sum + scale, 0);
}

function statusOf(model: Model, { metadata, spec }: Budget): NonNullable<Budget["status"]> {
  const pods = model.index.podsMatching(metadata.namespace, spec.selector);
  const currentHealthy = pods.filter(isServing).length;
  const { minAvailable = 0, maxUnavailable } = spec;
  const isAbsolute = maxUnavailable === undefined && typeof minAvailable === "number";
  const expectedPods = (isAbsolute ? pods.length : expectedScale(model, pods)) ?? 0;
  const desiredHealthy =
    maxUnavailable === undefined
      ? scaled(minAvailable, expectedPods)
      : Math.max(0, expectedPods - scaled(maxUnavailable, expectedPods));
  const disruptionsAllowed = expectedPods > 0 ? Math.max(0, currentHealthy - desiredHealthy) : 0;
  return { currentHealthy, desiredHealthy, disruptionsAllowed, expectedPods };
}

export function reconcileBudget(model: Model, key: string): void {
  const budget = model.tables.budgets.get(key);
  if (!budget) return;
  const status = statusOf(model, budget);
  if (JSON.stringify(status) !== JSON.stringify(budget.status)) model.tables.budgets.put({ ...budget, status });
}
