import type { LiveCluster } from "../kube/live-cluster.js";
import {
  configHash,
  controllerOf,
  hasFinished,
  isDaemon,
  isMirror,
  isReady,
  isServing,
  keyOf,
  lacksNetworkPlugin,
  readyCondition,
} from "../kube/objects.js";
import type { Node, Pod } from "../kube/types.js";

/** What worked on a node before it was disturbed. Gates ask for this back, and for nothing more. */
export interface NodeBaseline {
  kubeletVersion?: string;
  /** The config hash of each ready static pod, by its mirror pod's `namespace/name`. */
  staticPods: Record<string, string>;
  /** The DaemonSets that had a ready pod here, as `namespace/name`. */
  daemonSets: string[];
  /** Extended resources, such as GPUs, and how many of each. */
  devices: Record<string, number>;
  csiDrivers: string[];
  /** A worker from which the cluster's own endpoint answered. */
  witness?: { host: string; endpoint: string };
}

/** A cluster with no network plugin has no Ready nodes, and is no worse for an upgrade. */
export function isUp(node: Node): boolean {
  return isReady(node) || lacksNetworkPlugin(node);
}

export function heartbeatOf(node: Node | undefined): string | undefined {
  return node && readyCondition(node)?.lastHeartbeatTime;
}

export function daemonSetOf(pod: Pod): string | undefined {
  return isDaemon(pod) ? `${pod.metadata.namespace}/${controllerOf(pod)?.name}` : undefined;
}

export function devicesOf(node: Node | undefined): Record<string, number> {
  const amounts = Object.entries(node?.status.allocatable ?? {}).map(([name, amount]): [string, number] => [
    name,
    Number.parseFloat(amount) * (amount.endsWith("k") ? 1000 : 1),
  ]);
  return Object.fromEntries(amounts.filter(([name, amount]) => name.includes("/") && amount > 0));
}

export function observedPods(cluster: LiveCluster, nodeName: string): Pick<NodeBaseline, "staticPods" | "daemonSets"> {
  const serving = cluster.podsOn(nodeName).filter(isServing);
  return {
    staticPods: Object.fromEntries(serving.filter(isMirror).map((pod) => [keyOf(pod), configHash(pod) ?? ""])),
    daemonSets: serving.flatMap((pod) => daemonSetOf(pod) ?? []),
  };
}

/** Why a pod is not ready, in a word or two. */
export function podTrouble(pod: Pod | undefined): string {
  if (!pod) return "not there";
  if (pod.metadata.deletionTimestamp) return "terminating";
  const unscheduled = pod.status.conditions?.find(({ type }) => type === "PodScheduled");
  if (unscheduled?.status === "False") return `unschedulable: ${unscheduled.message ?? unscheduled.reason}`;
  const waiting = pod.status.containerStatuses?.find((status) => status.state?.waiting)?.state?.waiting?.reason;
  return waiting ?? (pod.status.phase === "Running" || hasFinished(pod) ? "not ready" : "pending");
}

export function awaitedNode(cluster: LiveCluster, nodeName: string): string | undefined {
  const node = cluster.node(nodeName);
  return node && isUp(node) ? undefined : `Node ${nodeName} to be Ready`;
}

export function awaitedStaticPods(cluster: LiveCluster, keys: readonly string[]): string | undefined {
  for (const key of keys) {
    const pod = cluster.pod(key);
    if (!pod || !isServing(pod)) return `static pod ${key} (${podTrouble(pod)})`;
  }
  return undefined;
}

export function awaitedDevices(node: Node | undefined, before: Record<string, number>): string | undefined {
  const now = devicesOf(node);
  const short = Object.entries(before).find(([name, amount]) => (now[name] ?? 0) < amount);
  return short && `${short[0]} to be offered again (${now[short[0]] ?? 0} of ${short[1]})`;
}
