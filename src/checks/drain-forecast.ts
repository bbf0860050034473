import type { Hazard } from "../kube/drain/hazards.js";
import { isMoved } from "../kube/drain/verdict.js";
import { isCordonedByOthers, isOurCordon } from "../kube/marks.js";
import { isSilent, ownerSubject } from "../kube/objects.js";
import type { ClusterSnapshot } from "../kube/snapshot.js";
import type { Node, Pod } from "../kube/types.js";
import { hasNoNetworkPlugin } from "../survey/health.js";
import type { Member } from "../survey/types.js";
import { budgetFindings } from "./drain-budgets.js";
import { downtimeFindings, webhookFindings } from "./drain-downtime.js";
import { operatorFindings, operatorOf } from "./drain-operators.js";
import { jobFindings, ruleFindings } from "./drain-rules.js";
import { evictionFindings } from "./evictions.js";
import { hostNamesIn } from "./findings.js";
import { availabilityOf, type WorkloadMove } from "./forecast/availability.js";
import { forecastDrains } from "./forecast/forecast.js";
import { drained } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";
import { verdictsOf } from "./verdicts.js";

export interface Foreseen {
  findings: Finding[];
  /** Those with downtime first. */
  workloads: WorkloadMove[];
  podsToMove: Pod[];
}

/** A run has what an earlier one left cordoned healthy and in service again before it takes out another node. */
function givenBack(node: Node): Node {
  const taints = node.spec.taints?.filter(({ key }) => !/^node\.kubernetes\.io\/(not-ready|unreachable)$/.test(key));
  const status = { ...node.status, conditions: [{ type: "Ready", status: "True" }] };
  return { ...node, spec: { ...node.spec, unschedulable: isCordonedByOthers(node), taints }, status };
}

function readyAgain(pod: Pod): Pod {
  return { ...pod, status: { ...pod.status, conditions: [{ type: "Ready", status: "True" }] } };
}

/** A rollback begins with the nodes whose kubelets are down, and takes their pods over where they are. */
function asDrainsFindIt(cluster: ClusterSnapshot, revived: ReadonlySet<string | undefined>): ClusterSnapshot {
  return {
    ...cluster,
    nodes: cluster.nodes.map((node) => (isOurCordon(node) || revived.has(node.metadata.name) ? givenBack(node) : node)),
    pods:
      revived.size > 0
        ? cluster.pods.map((pod) => (revived.has(pod.spec.nodeName) ? readyAgain(pod) : pod))
        : cluster.pods,
  };
}

function strandedHazard(pod: Pod): Hazard & { pod: Pod } {
  const reason = "would find no node with room for it, even after the drain";
  return { id: "pod-stranded", subject: ownerSubject(pod), reason, pod };
}

export function foreseeDrains(input: CheckInput): Foreseen {
  const { survey, maxUnavailable = 1 } = input;
  const cluster = survey.cluster.value;
  const members = drained(input);
  if (!cluster || members.length === 0) return { findings: [], workloads: [], podsToMove: [] };
  const verdicts = verdictsOf(input, cluster);
  const { around, byPod } = verdicts;
  const isDrained = new Set(members);
  const isStop = (member: Member): boolean => isDrained.has(member) || !input.settingsOf(member).drain;
  // Without a network plugin no node is Ready, so no pod could be placed.
  const stops = (hasNoNetworkPlugin(survey) ? [] : (input.disturbed ?? members).filter(isStop)).map((member) => ({
    ...input.settingsOf(member),
    nodeName: member.nodeName,
    staysCordoned: isCordonedByOthers(member.node),
  }));
  const revived = new Set(
    input.changing.filter(({ node }) => survey.goesBack && isSilent(node)).map((it) => it.nodeName),
  );
  const forecast = forecastDrains(asDrainsFindIt(cluster, revived), stops, {
    around,
    isManaged: (budget) => operatorOf(budget) !== undefined,
    retryPending: revived.size > 0 || cluster.nodes.some(isOurCordon),
  });
  const availability = availabilityOf(forecast, around, maxUnavailable);
  const hostsOf = hostNamesIn(survey);
  const isEvicted = (pod: Pod): boolean => stops.length > 0 && byPod.get(pod)?.action === "evict";
  return {
    findings: [
      ...budgetFindings(forecast, hostsOf),
      ...operatorFindings(forecast, cluster.budgets, cluster.operators.value, isEvicted, hostsOf),
      ...webhookFindings(forecast, cluster, isEvicted),
      ...downtimeFindings(availability, around, hostsOf, survey.takenAt),
      ...evictionFindings(verdicts, forecast.stranded.map(strandedHazard), hostsOf, survey.takenAt),
      ...jobFindings(verdicts, survey.takenAt),
      ...ruleFindings(verdicts),
    ],
    workloads: availability
      .map(({ workload, kind, ready, podsMoved, fewestReady, downtime }) => ({
        workload,
        kind,
        ready,
        podsMoved,
        fewestReady,
        downtime,
      }))
      .sort((a, b) => a.fewestReady / a.ready - b.fewestReady / b.ready || (a.workload < b.workload ? -1 : 1)),
    podsToMove: [...byPod].flatMap(([pod, verdict]) => (isMoved(verdict) ? pod : [])),
  };
}
