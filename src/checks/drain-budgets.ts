import { isServing, keyOf, workloadOf } from "../kube/objects.js";
import type { Pod } from "../kube/types.js";
import { groupBy } from "../util/collections.js";
import { listOf, plural } from "../util/text.js";
import type { HostsOf } from "./findings.js";
import type { Forecast, Obstacle } from "./forecast/forecast.js";
import type { Finding } from "./types.js";

export const WAITS_AND_TIMES_OUT = "The drain waits for the budget, and the run fails if the drain times out.";

/** `namespace/name` of the pod's workload, or of the pod. */
export function ownerSubject(pod: Pod): string {
  const workload = workloadOf(pod);
  return workload ? `${workload.namespace}/${workload.name}` : keyOf(pod);
}

export function budgetFindings({ obstacles, overlaps, stranded }: Forecast, hostsOf: HostsOf): Finding[] {
  return [
    ...obstacles.map((it) => obstacleFinding(it, hostsOf)),
    ...overlapFindings(overlaps, hostsOf),
    ...strandedFindings(stranded),
  ];
}

function obstacleFinding(obstacle: Obstacle, hostsOf: HostsOf): Finding {
  const { cause, guard, pod, nodeName, healthy, reason } = obstacle;
  const subject = keyOf(guard.budget);
  const stuck = `The drain of ${nodeName} would stick at ${keyOf(pod)}: PodDisruptionBudget ${subject}`;
  const needs = `needs ${plural(guard.desired, "healthy pod")}`;
  const blocker = {
    severity: "blocker",
    subject,
    hosts: hostsOf([nodeName]),
    ifAccepted: WAITS_AND_TIMES_OUT,
  } as const;
  switch (cause) {
    case "scaled-up":
      return {
        id: "temporary-scale-up",
        severity: "warning",
        subject: ownerSubject(pod),
        message: `${ownerSubject(pod)} gets a second replica while its node is drained, as PodDisruptionBudget ${subject} guards its only one.`,
        fix: "Make sure that two replicas can run side by side. It is scaled back afterwards.",
      };
    case "never-met":
      return { ...blocker, id: "budget-never-met", ...neverMet(obstacle, stuck) };
    case "no-room":
      return {
        ...blocker,
        id: "budget-no-room",
        transient: true,
        message: `${stuck} ${needs} and would have ${healthy}, since an evicted pod cannot run elsewhere: ${reason}.`,
        fix: "Make room on another node, loosen the pods' placement, or relax the budget.",
      };
    case "unhealthy": {
      const unready = guard.replicas.filter((replica) => !isServing(replica.pod)).map((replica) => keyOf(replica.pod));
      const why = unready.length > 0 ? `not ready: ${listOf(unready, 3)}` : "some of its pods are missing";
      return {
        ...blocker,
        id: "budget-unhealthy-pod",
        transient: true,
        message: `${stuck} ${needs} and has ${healthy} (${why}).`,
        fix: isServing(pod)
          ? "Repair the unready pods, or relax the budget."
          : "Repair the unready pods, or set unhealthyPodEvictionPolicy: AlwaysAllow on the budget.",
      };
    }
  }
}

function neverMet({ guard, pod, reason }: Obstacle, stuck: string): Pick<Finding, "message" | "fix"> {
  if (guard.isUncountable) {
    return {
      message: `${stuck} allows no eviction, since it is relative to a replica count that its pods' owner does not have.`,
      fix: "Give the budget a whole-number minAvailable.",
    };
  }
  const message = `${stuck} needs ${guard.desired} of its ${plural(guard.expected, "pod")} healthy, so it never allows an eviction.`;
  if (reason)
    return { message: `${message} A temporary scale-up would not help: ${reason}.`, fix: "Relax the budget." };
  const couldScale =
    guard.expected === 1 && guard.budget.spec.minAvailable === 1 && workloadOf(pod)?.kind === "Deployment";
  return {
    message,
    fix: couldScale
      ? `Add a replica or relax the budget. To add one just for the drain, set kuberoll_scale_up: ${ownerSubject(pod)}.`
      : "Relax the budget, or add a replica if it has a whole-number minAvailable.",
  };
}

function overlapFindings(overlaps: Forecast["overlaps"], hostsOf: HostsOf): Finding[] {
  return [...groupBy(overlaps, ({ pod }) => ownerSubject(pod))].flatMap(([subject, group]) =>
    group.slice(0, 1).map(({ pod, nodeName, budgets }) => ({
      id: "budget-overlap",
      severity: "blocker",
      subject,
      hosts: hostsOf(group.map((each) => each.nodeName)),
      message: `The drain of ${nodeName} would stick at ${keyOf(pod)}: PodDisruptionBudgets ${listOf(budgets.map(keyOf))} select it, and the API evicts no pod that has more than one.`,
      fix: "Delete one of the budgets, or narrow its selector.",
      ifAccepted: "The drain cannot evict the pod, and the run fails there unless a budget has gone by then.",
    })),
  );
}

function strandedFindings(stranded: Forecast["stranded"]): Finding[] {
  return [...groupBy(stranded, ({ pod }) => ownerSubject(pod))].map(([subject, group]) => ({
    id: "pod-stranded",
    severity: "warning",
    subject,
    message: `${plural(group.length, "pod")} of ${subject} would find no node even after the drain of ${listOf([...new Set(group.map(({ nodeName }) => nodeName))])} is over.`,
    fix: "Check the node's cordon, taints and labels against the pods' placement, or make room elsewhere.",
  }));
}
