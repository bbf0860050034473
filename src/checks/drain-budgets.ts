import { allowsNone } from "../kube/drain/holds.js";
import { isServing, keyOf, ownerSubject, workloadOf } from "../kube/objects.js";
import { groupBy } from "../util/collections.js";
import { listOf, plural } from "../util/text.js";
import type { HostsOf } from "./findings.js";
import type { Forecast, Obstacle } from "./forecast/forecast.js";
import type { Finding } from "./types.js";

export const WAITS_AND_TIMES_OUT =
  "The drain still waits, until its timeout: accepting is no way past it. A worker is then put off, the others go on, and the run fails if it still sticks.";

export function budgetFindings({ obstacles, overlaps }: Forecast, hostsOf: HostsOf): Finding[] {
  return [...obstacles.map((it) => obstacleFinding(it, hostsOf)), ...overlapFindings(overlaps, hostsOf)];
}

export function scaleUpFinding(subject: string): Finding {
  return {
    id: "temporary-scale-up",
    severity: "warning",
    subject,
    message: `${subject} gets a second replica while its node is drained.`,
    fix: "Make sure that two replicas can run side by side. It is scaled back afterwards.",
  };
}

function obstacleFinding(obstacle: Obstacle, hostsOf: HostsOf): Finding {
  const { cause, guard, pod, nodeName, healthy, reason } = obstacle;
  const subject = keyOf(guard.budget);
  const stuck = `The drain of ${nodeName} would stick at ${keyOf(pod)}: PodDisruptionBudget ${subject}`;
  const closed = allowsNone(healthy, guard.desired);
  const blocker = {
    severity: "blocker",
    subject,
    hosts: hostsOf([nodeName]),
    ifAccepted: WAITS_AND_TIMES_OUT,
  } as const;
  switch (cause) {
    case "scaled-up":
      return scaleUpFinding(ownerSubject(pod));
    case "comes-back":
      return {
        ...blocker,
        id: "budget-no-room",
        message: `${stuck} has no room for its restart. It can run nowhere else and comes back despite the cordon, while ${guard.desired} must stay healthy and other nodes have ${healthy}.`,
        fix: "Let its pods run on other nodes, relax the budget, or give them `action: skip` in kuberoll_drain_rules.",
      };
    case "never-met":
      return { ...blocker, id: "budget-never-met", ...neverMet(obstacle, stuck) };
    case "no-room":
      return {
        ...blocker,
        id: "budget-no-room",
        transient: true,
        message: `${stuck} then ${closed}, since an evicted pod cannot run elsewhere: ${reason}.`,
        fix: "Make room on another node, loosen the pods' placement, or relax the budget.",
      };
    case "unhealthy": {
      const unready = guard.replicas.filter((replica) => !isServing(replica.pod)).map((replica) => keyOf(replica.pod));
      const why = unready.length > 0 ? `Not ready: ${listOf(unready, 3)}` : "Some of its pods are missing";
      return {
        ...blocker,
        id: "budget-unhealthy-pod",
        transient: true,
        message: `${stuck} ${closed}. ${why}.`,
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
  const message = `${stuck} always allows 0 disruptions: ${guard.desired} of its ${plural(guard.expected, "pod")} must stay healthy.`;
  if (reason)
    return { message: `${message} A temporary scale-up would not help: ${reason}.`, fix: "Relax the budget." };
  const couldScale =
    guard.expected === 1 && guard.budget.spec.minAvailable === 1 && workloadOf(pod)?.kind === "Deployment";
  return {
    message,
    fix: couldScale
      ? `Add a replica or relax the budget. To add one just for the drain, set kuberoll_scale_up: ${ownerSubject(pod)}.`
      : "Relax the budget, add a replica if it has a whole-number minAvailable, or give the pod `action: delete` in kuberoll_drain_rules.",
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
      ifAccepted:
        "The pod still cannot be evicted. A worker is put off, the others go on, and the run fails if the pod still has two.",
    })),
  );
}
