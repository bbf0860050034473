import { isOurCordon, keptBaseline } from "../kube/marks.js";
import { awaitedHealth, isUp, NO_BASELINE } from "../kube/node-health.js";
import { isReady, lacksNetworkPlugin } from "../kube/objects.js";
import { SYSTEM_NAMESPACE } from "../kube/paths.js";
import { groupBy } from "../util/collections.js";
import { withReplacedRun } from "./direction.js";
import { recordedOn } from "./journal.js";
import { BASELINE, WITHOUT_NETWORK } from "./journal-entries.js";
import type { Member, Survey } from "./types.js";

/** No node is Ready, and a missing network plugin is the reason. */
export function hasNoNetworkPlugin({ cluster }: Survey): boolean {
  const nodes = cluster.value?.nodes ?? [];
  return nodes.some(lacksNetworkPlugin) && !nodes.some(isReady);
}

/** The Nodes that had no network plugin before the run. One that has lost it since is sick. */
export function nodesWithoutNetwork(survey: Survey): Set<string> {
  const { cluster, unfinished } = withReplacedRun(survey);
  const recorded = WITHOUT_NETWORK.in(unfinished);
  const lacking = cluster.value?.nodes.filter((node) => lacksNetworkPlugin(node) && !isOurCordon(node)) ?? [];
  const found = hasNoNetworkPlugin(survey) ? cluster.value?.nodes : unfinished ? [] : lacking;
  return new Set(recorded ?? found?.map(({ metadata }) => metadata.name));
}

/** Unready for a reason of its own. Its host tells of a stopped kubelet well before its Node does. */
export function isDown({ node, facts }: Member, awaitsNetwork: boolean): boolean {
  if (!node) return false;
  return facts?.node.kubelet.active === false || !isUp(node, awaitsNetwork);
}

/** Judges each node by what a run recorded of it before changing it. `status` reads only the pods of kube-system. */
export function healthJudge(survey: Survey): (member: Member) => string | undefined {
  const pods = groupBy(survey.cluster.value?.pods ?? [], ({ spec }) => spec.nodeName);
  const withoutNetwork = nodesWithoutNetwork(survey);
  return ({ name, nodeName, node }) => {
    const baseline = keptBaseline(node) ?? recordedOn(survey.unfinished, name, BASELINE) ?? NO_BASELINE;
    const daemonSets = baseline.daemonSets.filter((key) => key.startsWith(`${SYSTEM_NAMESPACE}/`));
    const view = { withoutNetwork, node: () => node, podsOn: () => pods.get(nodeName) ?? [] };
    return node && awaitedHealth(view, nodeName, { ...baseline, daemonSets });
  };
}
