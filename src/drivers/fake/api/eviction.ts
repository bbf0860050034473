import { hasFinished, isReady, isTerminating, keyOf } from "../../../kube/objects.js";
import type { ApiResponse, Budget, Pod } from "../../../kube/types.js";
import { isMet } from "../cluster/control-plane.js";
import { gracePeriodOf, terminate } from "../cluster/pods.js";
import type { Model } from "../model.js";
import { failure, success } from "./replies.js";

export interface DeleteOptions {
  gracePeriodSeconds?: number;
  preconditions?: { uid?: string };
  dryRun?: string[];
}

export function brokenPrecondition(pod: Pod, { preconditions }: DeleteOptions): ApiResponse | undefined {
  if (!preconditions?.uid || preconditions.uid === pod.metadata.uid) return undefined;
  return failure(
    409,
    `Precondition failed: UID in precondition: ${preconditions.uid}, UID in object meta: ${pod.metadata.uid}`,
  );
}

function isFreeToGo(pod: Pod, { spec, status }: Budget): boolean {
  if (isReady(pod)) return false;
  if (spec.unhealthyPodEvictionPolicy === "AlwaysAllow") return true;
  return status !== undefined && status.desiredHealthy > 0 && status.currentHealthy >= status.desiredHealthy;
}

function refusalBy({ metadata: { name }, status }: Budget): ApiResponse {
  const message = status
    ? `The disruption budget ${name} needs ${status.desiredHealthy} healthy pods and has ${status.currentHealthy} currently`
    : `The disruption budget ${name} is still being processed by the server.`;
  const details = { causes: [{ reason: "DisruptionBudget", message }] };
  return failure(429, "Cannot evict pod as it would violate the pod's disruption budget.", { details });
}

export function evict(model: Model, pod: Pod, options: DeleteOptions, isDryRun: boolean): ApiResponse {
  const conflict = brokenPrecondition(pod, options);
  if (conflict) return conflict;
  const bypassesBudgets = pod.status.phase === "Pending" || hasFinished(pod) || isTerminating(pod);
  const [budget, second] = bypassesBudgets ? [] : model.index.budgetsOf(pod);
  if (second) {
    return failure(
      500,
      "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.",
    );
  }
  if (budget && !isFreeToGo(pod, budget)) {
    const { status } = budget;
    if (!status?.disruptionsAllowed) return refusalBy(budget);
    if (!isDryRun)
      model.tables.budgets.put({ ...budget, status: { ...status, disruptionsAllowed: status.disruptionsAllowed - 1 } });
  }
  if (isDryRun || isTerminating(pod)) return success(201);
  const hasLeaders = isMet(model, "kube-controller-manager") && isMet(model, "kube-scheduler");
  if (!hasLeaders) model.recordHarm("eviction-without-leader", keyOf(pod));
  const grace = (options.gracePeriodSeconds ?? -1) < 0 ? undefined : options.gracePeriodSeconds;
  if (grace !== undefined && grace < gracePeriodOf(pod)) model.recordHarm("grace-period-cut", keyOf(pod));
  terminate(model, pod, grace);
  return success(201);
}
