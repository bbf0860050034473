import { meets } from "../../../kube/objects.js";
import { parseQuantity } from "../../../kube/quantity.js";
import type { Container, Labels, Node, NodeSelector, PodSpec, Taint, Toleration } from "../../../kube/types.js";

export type Amounts = ReadonlyMap<string, number>;

/** In thousandths, so that sums of CPU are exact. */
export function amountsOf(quantities: Labels = {}): Map<string, number> {
  return new Map(
    Object.entries(quantities).map(([name, quantity]) => [name, Math.round(parseQuantity(String(quantity)) * ONE)]),
  );
}

export const ONE = 1000;
export const HOST_PORT = "host port ";
const demands = new WeakMap<Container[], Amounts>();

/** What a pod takes from its node. A host port counts as a resource that every node has one of. */
export function demandOf(spec: PodSpec): Amounts {
  const known = demands.get(spec.containers);
  if (known) return known;
  const demand = new Map([["pods", ONE]]);
  const asked = ({ resources }: Container): Amounts => amountsOf({ ...resources?.limits, ...resources?.requests });
  const inits = spec.initContainers ?? [];
  for (const container of [...spec.containers, ...inits.filter((init) => init.restartPolicy === "Always")]) {
    for (const [name, amount] of asked(container)) demand.set(name, (demand.get(name) ?? 0) + amount);
    for (const { hostPort, protocol = "TCP" } of container.ports ?? []) {
      if (hostPort) demand.set(`${HOST_PORT}${protocol}/${hostPort}`, ONE);
    }
  }
  for (const init of inits) {
    for (const [name, amount] of asked(init)) demand.set(name, Math.max(demand.get(name) ?? 0, amount));
  }
  demands.set(spec.containers, demand);
  return demand;
}

export function tolerationFor(spec: PodSpec, taint: Taint): Toleration | undefined {
  return spec.tolerations?.find(
    ({ key, operator, value = "", effect }) =>
      (!effect || effect === taint.effect) &&
      (operator === "Exists" ? !key || key === taint.key : key === taint.key && value === (taint.value ?? "")),
  );
}

export function satisfies(node: Node, selector: NodeSelector | undefined): boolean {
  return (
    selector?.nodeSelectorTerms.some(
      ({ matchExpressions = [], matchFields = [] }) =>
        matchExpressions.every((requirement) => meets(requirement, node.metadata.labels ?? {})) &&
        matchFields.every((requirement) => meets(requirement, { "metadata.name": node.metadata.name })),
    ) ?? true
  );
}

export function isChosenBy(node: Node, spec: PodSpec): boolean {
  for (const key in spec.nodeSelector) if (node.metadata.labels?.[key] !== spec.nodeSelector[key]) return false;
  return satisfies(node, spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution);
}

export const UNSCHEDULABLE: Taint = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };
export const HOSTNAME = "kubernetes.io/hostname";
