import { isNamedIn, whyNoScaleUp } from "../kube/drain/scale-up.js";
import type { Surroundings } from "../kube/drain/surroundings.js";
import { podTrouble } from "../kube/node-health.js";
import { isServing, keyOf, waitingReason } from "../kube/objects.js";
import type { ClusterSnapshot } from "../kube/snapshot.js";
import type { Pod } from "../kube/types.js";
import { groupBy } from "../util/collections.js";
import { MINUTE } from "../util/duration.js";
import { listOf } from "../util/text.js";
import { scaleUpFinding } from "./drain-budgets.js";
import type { HostsOf } from "./findings.js";
import type { Availability } from "./forecast/availability.js";
import type { Forecast } from "./forecast/forecast.js";
import type { Finding } from "./types.js";

/** A pod that is younger, and has not failed, may be ready by the time that it matters. */
const STARTING_MS = 5 * MINUTE;

/** Rook runs each of Ceph's redundant daemons as a Deployment of one. */
function isCephDaemon({ metadata }: Pod): boolean {
  return metadata.labels?.app?.startsWith("rook-ceph-") ?? false;
}

/** The drain would wait for another replica to be ready, and none is on its way. */
function lastReady({ workload: subject, kind, pods, move }: Availability, hostsOf: HostsOf, now: number): Finding[] {
  const { pod, stop } = move;
  const others = pods.filter((other) => other !== pod);
  const isStarting = (other: Pod): boolean =>
    !/BackOff|Err/.test(waitingReason(other) ?? "") &&
    now - Date.parse(other.metadata.creationTimestamp ?? "") < STARTING_MS;
  if (others.some(isStarting)) return [];
  const why = others[0] ? `${keyOf(others[0])} is ${podTrouble(others[0])}` : "its other pods are missing";
  return [
    {
      id: "last-ready-replica",
      severity: "blocker",
      subject,
      hosts: hostsOf([stop.nodeName]),
      transient: true,
      message: `The drain of ${stop.nodeName} would stick at ${keyOf(pod)}, the last ready pod of ${kind} ${subject}: ${why}.`,
      fix: "Repair the other replicas, or scale it down to one.",
      ifAccepted: "The pod is evicted, and the workload is down until a replacement is ready.",
    },
  ];
}

function together({
  workload: subject,
  kind,
  ready,
  pods,
  move: { stop, unplaced },
  downtime,
}: Availability): Finding[] {
  const isSoNow = pods.filter(isServing).every(({ spec }) => spec.nodeName === stop.nodeName);
  if (!isSoNow && (!downtime || !unplaced)) return [];
  const outcome = downtime ? `It is down ${downtime}` : "The last leaves only once another is ready";
  const message = `All ${ready} ready pods of ${kind} ${subject} ${isSoNow ? "are" : "will be"} on ${stop.nodeName}. ${outcome}.`;
  const fix = downtime ? "Let them run on another node too." : "Spread them, so that one node's loss is not theirs.";
  return [{ id: "replicas-together", severity: downtime ? "warning" : "info", subject, message, fix }];
}

function single({ workload: subject, kind, pods, move, downtime }: Availability, around: Surroundings): Finding {
  const { pod, stop, unplaced } = move;
  const refusal = isNamedIn(stop.scaleUp, pod) && whyNoScaleUp(stop.scaleUp, pod, around);
  const couldScale = pods.length === 1 && !unplaced && !whyNoScaleUp([subject], pod, around);
  return {
    id: "single-replica",
    severity: "warning",
    subject,
    message: `${kind} ${subject} has one ready pod, so it is down from the drain of ${stop.nodeName} ${downtime}.${refusal ? ` It is not scaled up: ${refusal}.` : ""}`,
    fix: `Add a replica if it must stay up${couldScale ? `, or one for the drain alone with --scale-up ${subject}` : ""}.`,
  };
}

/** Workloads that have all their ready pods in one drain. A guarded one is the PodDisruptionBudget's to report. */
export function downtimeFindings(
  availability: readonly Availability[],
  around: Surroundings,
  hostsOf: HostsOf,
  now: number,
): Finding[] {
  return availability.flatMap((it) => {
    if (!/^(Deployment|StatefulSet)$/.test(it.kind) || isCephDaemon(it.move.pod) || it.isGuarded) return [];
    if (it.isScaledUp) return scaleUpFinding(it.workload);
    if (it.ready > 1) return together(it);
    if (it.downtime) return single(it, around);
    return it.keepsOne ? lastReady(it, hostsOf, now) : [];
  });
}

export function webhookFindings(
  { model }: Forecast,
  { webhooks, services }: ClusterSnapshot,
  isEvicted: (pod: Pod) => boolean,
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
    if (!pod || second || !isEvicted(pod)) return [];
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
