import { excludeFromLoadBalancers, isExcluded } from "../../kube/marks.js";
import { isReady, isServing, selects } from "../../kube/objects.js";
import type { Service } from "../../kube/types.js";
import { SECOND } from "../../util/duration.js";
import type { StepContext } from "../context.js";
import { letTimePass } from "../waiting.js";

/** No API says when a load balancer has let go of a node. */
const DEREGISTRATION_MS = 10 * SECOND;

/** Not before the drain has ended, since pods that wait there still serve, and never where that cuts all traffic off. */
export async function leaveLoadBalancers(context: StepContext, nodeName: string): Promise<void> {
  const { api, cluster, survey, run } = context;
  const own = cluster.node(nodeName);
  if (!own || isExcluded(own)) return;
  const balanced = survey.cluster.value?.services.filter(({ spec }) => spec.type === "LoadBalancer") ?? [];
  const targets = new Set<string | undefined>();
  for (const node of cluster.nodes())
    if (node !== own && isReady(node) && !isExcluded(node)) targets.add(node.metadata.name);
  function isServedOnlyHere({ metadata, spec }: Service): boolean {
    if (spec.externalTrafficPolicy !== "Local" || !spec.selector) return false;
    const nodeNames = [...cluster.pods()]
      .filter((pod) => pod.metadata.namespace === metadata.namespace && isServing(pod))
      .filter((pod) => selects({ matchLabels: spec.selector }, pod.metadata.labels))
      .map((pod) => pod.spec.nodeName);
    return nodeNames.includes(nodeName) && !nodeNames.some((name) => targets.has(name));
  }
  if (targets.size === 0 || balanced.some(isServedOnlyHere)) return;
  const node = await excludeFromLoadBalancers(api, nodeName, run.id);
  if (node) cluster.observeNode(node);
  if (balanced.length > 0) await letTimePass(context, DEREGISTRATION_MS, "load balancers to let go of it");
}
