import { meets } from "./objects.js";
import { parseQuantity } from "./quantity.js";
import type { Container, Node, NodeSelector, Pod, Taint, Toleration } from "./types.js";

/** CPU is in thousandths of a core and memory in bytes, so sums are exact. */
export interface Resources {
  cpu: number;
  memory: number;
  pods: number;
}

export const UNSCHEDULABLE_TAINT = "node.kubernetes.io/unschedulable";

function amountOf(resource: string, quantity: string | undefined): number {
  return Math.round(parseQuantity(quantity) * (resource === "cpu" ? 1000 : 1));
}

/** As the scheduler counts it: sidecars run beside everything after them, other init containers one at a time. */
export function podRequest({ spec }: Pod, resource: string): number {
  const request = ({ resources }: Container): number => {
    const quantity = resources?.requests?.[resource] ?? resources?.limits?.[resource];
    return quantity === undefined ? 0 : amountOf(resource, quantity);
  };
  let running = 0;
  let peak = 0;
  for (const container of spec.initContainers ?? []) {
    if (container.restartPolicy === "Always") running += request(container);
    else peak = Math.max(peak, running + request(container));
  }
  for (const container of spec.containers) running += request(container);
  return Math.max(peak, running);
}

export function podRequests(pod: Pod): Resources {
  return { cpu: podRequest(pod, "cpu"), memory: podRequest(pod, "memory"), pods: 1 };
}

/** A Node that does not report one of the three is taken to have no limit on it. */
export function allocatable(node: Node): Resources {
  const offer = (resource: string): number => {
    const quantity = node.status.allocatable?.[resource];
    return quantity === undefined ? Number.MAX_SAFE_INTEGER : amountOf(resource, quantity);
  };
  return { cpu: offer("cpu"), memory: offer("memory"), pods: offer("pods") };
}

export function matchesNodeSelector(selector: NodeSelector, { metadata }: Node): boolean {
  return selector.nodeSelectorTerms.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      matchExpressions.every((requirement) => meets(requirement, metadata.labels ?? {})) &&
      matchFields.every((requirement) => meets(requirement, { "metadata.name": metadata.name })),
  );
}

/** Its `nodeSelector` and required node affinity. */
export function selectsNode({ spec }: Pod, node: Node): boolean {
  for (const key in spec.nodeSelector) if (node.metadata.labels?.[key] !== spec.nodeSelector[key]) return false;
  const affinity = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return !affinity || matchesNodeSelector(affinity, node);
}

function covers({ key, operator, value = "", effect }: Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === "Exists" || value === (taint.value ?? "");
}

export function tolerates(pod: Pod, taint: Taint): boolean {
  return pod.spec.tolerations?.some((toleration) => covers(toleration, taint)) ?? false;
}

/** A pod that tolerates the cordon may come straight back. */
export function heedsCordon(pod: Pod): boolean {
  return !tolerates(pod, { key: UNSCHEDULABLE_TAINT, effect: "NoSchedule" });
}

/** The hard taints, other than a cordon's. */
export function toleratesNode(pod: Pod, node: Node): boolean {
  return (node.spec.taints ?? []).every(
    (taint) => taint.effect === "PreferNoSchedule" || taint.key === UNSCHEDULABLE_TAINT || tolerates(pod, taint),
  );
}

/** By selectors, node affinity and hard taints. Cordons are ignored. */
export function mayRunOn(pod: Pod, node: Node): boolean {
  return selectsNode(pod, node) && toleratesNode(pod, node);
}
