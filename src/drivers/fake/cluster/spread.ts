import { isTerminating, selects } from "../../../kube/objects.js";
import type { Node, Pod, PodSpec } from "../../../kube/types.js";
import { isChosenBy, tolerationFor } from "./fit.js";
import type { Indexes } from "./indexes.js";

type Constraint = NonNullable<PodSpec["topologySpreadConstraints"]>[number];

/** A node without the topology label is the last choice. */
const OUTSIDE_ANY_DOMAIN = 1000;

export interface Spread {
  allows(node: Node): boolean;
  /** How many pods of its kind the soft constraints find near the node. */
  crowding(node: Node): number;
}

/** A cordoned or tainted node stays a domain, unless the constraint honours taints. */
function countByDomain(pod: Pod, constraint: Constraint, nodes: readonly Node[], index: Indexes): Map<string, number> {
  const isTolerated = ({ spec }: Node): boolean =>
    (spec.taints ?? []).every((taint) => taint.effect === "PreferNoSchedule" || tolerationFor(pod.spec, taint));
  const domainOf = new Map<string | undefined, string>();
  for (const node of nodes) {
    const domain = node.metadata.labels?.[constraint.topologyKey];
    if (domain !== undefined && (constraint.nodeTaintsPolicy !== "Honor" || isTolerated(node)))
      domainOf.set(node.metadata.name, domain);
  }
  const counts = new Map([...domainOf.values()].map((domain) => [domain, 0]));
  for (const other of index.podsMatching(pod.metadata.namespace, constraint.labelSelector)) {
    const domain = domainOf.get(other.spec.nodeName);
    if (domain !== undefined && !isTerminating(other)) counts.set(domain, (counts.get(domain) ?? 0) + 1);
  }
  return counts;
}

export function spreadOf(pod: Pod, allNodes: () => Node[], index: Indexes): Spread {
  const constraints = pod.spec.topologySpreadConstraints ?? [];
  const nodes = constraints.length > 0 ? allNodes().filter((node) => isChosenBy(node, pod.spec)) : [];
  const tallies = constraints.map((constraint) => {
    const counts = countByDomain(pod, constraint, nodes, index);
    const own = selects(constraint.labelSelector, pod.metadata.labels) ? 1 : 0;
    return {
      isHard: constraint.whenUnsatisfiable === "DoNotSchedule",
      most: Math.min(...counts.values()) + constraint.maxSkew - own,
      at: (node: Node): number | undefined => counts.get(node.metadata.labels?.[constraint.topologyKey] ?? ""),
    };
  });
  return {
    allows: (node) => tallies.every(({ isHard, most, at }) => !isHard || (at(node) ?? Number.NaN) <= most),
    crowding: (node) =>
      tallies.reduce((sum, { isHard, at }) => sum + (isHard ? 0 : (at(node) ?? OUTSIDE_ANY_DOMAIN)), 0),
  };
}
