import { isOurCordon } from "../kube/marks.js";
import type { Node } from "../kube/types.js";
import { hasNoNetworkPlugin } from "../survey/health.js";
import { budgetFindings } from "./drain-budgets.js";
import { downtimeFindings, webhookFindings } from "./drain-downtime.js";
import { operatorFindings, operatorOf } from "./drain-operators.js";
import { hostNamesIn } from "./findings.js";
import { forecastDrains } from "./forecast/forecast.js";
import { drained } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

export function isCordonedByOthers(node: Node | undefined): boolean {
  return node?.spec.unschedulable === true && !isOurCordon(node);
}

/** A run has what an earlier one left cordoned healthy and in service again before it takes out another node. */
function givenBack(node: Node): Node {
  if (!isOurCordon(node)) return node;
  const taints = node.spec.taints?.filter(({ key }) => !/^node\.kubernetes\.io\/(not-ready|unreachable)$/.test(key));
  const status = { ...node.status, conditions: [{ type: "Ready", status: "True" }] };
  return { ...node, spec: { ...node.spec, unschedulable: false, taints }, status };
}

export function checkDrains(input: CheckInput): Finding[] {
  const cluster = input.survey.cluster.value;
  const members = drained(input);
  if (!cluster || members.length === 0 || hasNoNetworkPlugin(input.survey)) return [];
  const stops = members.map((member) => ({
    nodeName: member.nodeName,
    staysCordoned: isCordonedByOthers(member.node),
    scaleUp: input.settingsOf(member).scaleUp,
  }));
  const forecast = forecastDrains({ ...cluster, nodes: cluster.nodes.map(givenBack) }, stops, {
    isManaged: (budget) => operatorOf(budget) !== undefined,
    retryPending: cluster.nodes.some(isOurCordon),
  });
  const drainedNodes = new Set(stops.map(({ nodeName }) => nodeName));
  const hostsOf = hostNamesIn(input.survey);
  return [
    ...budgetFindings(forecast, hostsOf),
    ...operatorFindings(forecast, cluster.budgets, cluster.operators.value, drainedNodes, hostsOf),
    ...webhookFindings(forecast, cluster, drainedNodes),
    ...downtimeFindings(forecast, drainedNodes),
  ];
}
