import { isServing, keyOf, leavesInDrain, workloadKey, workloadOf } from "../kube/objects.js";
import type { ClusterSnapshot } from "../kube/snapshot.js";
import type { Pod } from "../kube/types.js";
import { groupBy } from "../util/collections.js";
import { listOf } from "../util/text.js";
import { ownerSubject } from "./drain-budgets.js";
import type { Forecast } from "./forecast/forecast.js";
import type { Finding } from "./types.js";

/** Rook runs each of Ceph's redundant daemons as a Deployment of one. */
function isCephDaemon({ metadata }: Pod): boolean {
  return metadata.labels?.app?.startsWith("rook-ceph-") ?? false;
}

/** Workloads that lose all their ready pods in one drain. A guarded one is the budget's to report. */
export function downtimeFindings(forecast: Forecast, drainedNodes: ReadonlySet<string>): Finding[] {
  const serving = forecast.model.replicas.map(({ pod }) => pod).filter((pod) => isServing(pod) && leavesInDrain(pod));
  const held = new Set(forecast.obstacles.map(({ guard }) => guard));
  const byWorkload = groupBy(serving, (pod) => {
    const workload = workloadOf(pod);
    return workload && /^(Deployment|StatefulSet)$/.test(workload.kind) ? workloadKey(workload) : undefined;
  });
  return [...byWorkload].flatMap(([name, pods]): Finding[] => {
    const [pod] = pods;
    const nodeName = pod?.spec.nodeName ?? "";
    if (!name || !pod || !drainedNodes.has(nodeName) || isCephDaemon(pod)) return [];
    if (pods.some(({ spec }) => spec.nodeName !== nodeName)) return [];
    if (forecast.guardsOf(pod).some((guard) => held.has(guard) || guard.desired > 0)) return [];
    const subject = ownerSubject(pod);
    if (pods.length > 1) {
      const message = `All ${pods.length} ready pods of ${name} are on ${nodeName}, and no budget keeps one of them running.`;
      const fix = "Spread them over nodes, or give them a PodDisruptionBudget.";
      return [{ id: "replicas-together", severity: "info", subject, message, fix }];
    }
    const message = `${name} has one ready pod, so it is down from the drain of ${nodeName} until its replacement is ready.`;
    return [{ id: "single-replica", severity: "warning", subject, message, fix: "Add a replica if it must stay up." }];
  });
}

export function webhookFindings(
  { model }: Forecast,
  { webhooks, services }: ClusterSnapshot,
  drainedNodes: ReadonlySet<string>,
): Finding[] {
  const strict = webhooks.flatMap((each) => each.webhooks ?? []).filter((hook) => hook.failurePolicy !== "Ignore");
  const byService = groupBy(strict, ({ clientConfig: { service } }) => `${service?.namespace}/${service?.name}`);
  return services.flatMap((service): Finding[] => {
    const hooks = byService.get(keyOf(service));
    if (!hooks || !service.spec.selector) return [];
    const [pod, second] = model
      .select(service.metadata.namespace, { matchLabels: service.spec.selector })
      .map((replica) => replica.pod)
      .filter(isServing);
    if (!pod || second || !leavesInDrain(pod) || !drainedNodes.has(pod.spec.nodeName ?? "")) return [];
    return [
      {
        id: "webhook-single-pod",
        severity: "warning",
        subject: keyOf(service),
        message: `${keyOf(pod)} is the only pod of webhook ${listOf([...new Set(hooks.map(({ name }) => name))], 3)}. While it is evicted from ${pod.spec.nodeName}, the requests that the webhook matches are refused.`,
        fix: "Run a second replica on another node. If the webhook matches its own pod, it cannot come back without one.",
      },
    ];
  });
}
