import {
  configHash,
  controllerOf,
  hasFinished,
  isDaemon,
  isMirror,
  isReady,
  isServing,
  keyOf,
  kubeletVersionOf,
  lacksNetworkPlugin,
  pressuresOn,
  waitingReason,
} from "./objects.js";
import { parseQuantity } from "./quantity.js";
import type { Node, Pod } from "./types.js";

/** What worked on a node before it was disturbed. Gates ask for this back, and for nothing more. */
export interface NodeBaseline {
  kubeletVersion?: string;
  bootId?: string;
  wasDown?: boolean;
  /** Conditions that it reported already, such as `DiskPressure`. */
  pressures?: string[];
  /** When its youngest container had started, by its own clock. */
  latestStart?: string;
  /** The config hash of each ready static pod, by its mirror pod's `namespace/name`. */
  staticPods: Record<string, string>;
  /** The DaemonSets that had a ready pod here, as `namespace/name`. */
  daemonSets: string[];
  /** Extended resources, such as GPUs, and how many of each. */
  devices: Record<string, number>;
  csiDrivers: string[];
  /** For a control plane: the members of etcd that were healthy. */
  etcdMembers?: string[];
  /** A worker from which the cluster's own endpoint answered. */
  witness?: { host: string; endpoint: string };
}

/** For a node of which nothing was recorded. */
export const NO_BASELINE: NodeBaseline = { staticPods: {}, daemonSets: [], devices: {}, csiDrivers: [] };

/** The watches, or what a survey read. */
export interface ClusterView {
  /** The names of the Nodes that had no network plugin before the run, and so need not become Ready. */
  readonly withoutNetwork: ReadonlySet<string>;
  node(name: string): Node | undefined;
  podsOn(nodeName: string): Pod[];
}

/** A node that had no network plugin before the run is no worse for still having none. */
export function isUp(node: Node, hadNoNetwork: boolean): boolean {
  return isReady(node) || (hadNoNetwork && lacksNetworkPlugin(node));
}

export function daemonSetOf(pod: Pod): string | undefined {
  return isDaemon(pod) ? `${pod.metadata.namespace}/${controllerOf(pod)?.name}` : undefined;
}

function devicesOf(node: Node | undefined): Record<string, number> {
  const amounts = Object.entries(node?.status.allocatable ?? {}).map(([name, amount]): [string, number] => [
    name,
    parseQuantity(amount),
  ]);
  return Object.fromEntries(amounts.filter(([name, amount]) => name.includes("/") && amount > 0));
}

export function startTimes({ status }: Pod): string[] {
  return status.containerStatuses?.flatMap(({ state }) => state?.running?.startedAt ?? []) ?? [];
}

/** All of a baseline that the watches show. */
export function observeNode(cluster: ClusterView, nodeName: string): Omit<NodeBaseline, "csiDrivers"> {
  const node = cluster.node(nodeName);
  const pods = cluster.podsOn(nodeName);
  const serving = pods.filter(isServing);
  return {
    kubeletVersion: node && kubeletVersionOf(node),
    bootId: node?.status.nodeInfo.bootID,
    wasDown: awaitedNode(cluster, nodeName) !== undefined,
    pressures: pressuresOn(node),
    latestStart: pods.flatMap(startTimes).sort().at(-1),
    staticPods: Object.fromEntries(serving.filter(isMirror).map((pod) => [keyOf(pod), configHash(pod) ?? ""])),
    daemonSets: serving.flatMap((pod) => daemonSetOf(pod) ?? []),
    devices: devicesOf(node),
  };
}

/** Why a pod is not ready, in a word or two. */
export function podTrouble(pod: Pod | undefined): string {
  if (!pod) return "not there";
  if (pod.metadata.deletionTimestamp) return "terminating";
  const unscheduled = pod.status.conditions?.find(({ type }) => type === "PodScheduled");
  if (unscheduled?.status === "False") return `unschedulable: ${unscheduled.message ?? unscheduled.reason}`;
  return waitingReason(pod) ?? (pod.status.phase === "Running" || hasFinished(pod) ? "not ready" : "pending");
}

export function awaitedReadiness(cluster: ClusterView, nodeName: string, node: Node | undefined): string | undefined {
  if (node && isUp(node, cluster.withoutNetwork.has(nodeName))) return undefined;
  return `Node ${nodeName} to be Ready${node && lacksNetworkPlugin(node) ? " (its network plugin is not)" : ""}`;
}

export function awaitedNode(cluster: ClusterView, nodeName: string): string | undefined {
  return awaitedReadiness(cluster, nodeName, cluster.node(nodeName));
}

function awaitedResources(node: Node | undefined, { devices, pressures }: NodeBaseline): string | undefined {
  const pressure = pressures && pressuresOn(node).find((type) => !pressures.includes(type));
  if (pressure) return `Node ${node?.metadata.name} to stop reporting ${pressure}`;
  const now = devicesOf(node);
  const short = Object.entries(devices).find(([name, amount]) => (now[name] ?? 0) < amount);
  return short && `${short[0]} to be offered again (${now[short[0]] ?? 0} of ${short[1]})`;
}

/**
 * The one judgement of a node's health: it is Ready, and all that worked on it before works. Returns what does not.
 * A static pod with no mirror pod has had its manifest removed, which a playbook may do on purpose.
 */
export function awaitedHealth(cluster: ClusterView, nodeName: string, baseline: NodeBaseline): string | undefined {
  const pods = cluster.podsOn(nodeName);
  const staticPod = pods.find((pod) => Object.hasOwn(baseline.staticPods, keyOf(pod)) && !isServing(pod));
  const daemonSet = baseline.daemonSets.find(
    (name) => !pods.some((pod) => daemonSetOf(pod) === name && isServing(pod)),
  );
  const daemon = daemonSet && pods.find((pod) => daemonSetOf(pod) === daemonSet);
  return (
    awaitedNode(cluster, nodeName) ??
    (staticPod && `static pod ${keyOf(staticPod)} (${podTrouble(staticPod)})`) ??
    (daemon
      ? `DaemonSet pod ${keyOf(daemon)} (${podTrouble(daemon)})`
      : daemonSet && `a pod of DaemonSet ${daemonSet}`) ??
    awaitedResources(cluster.node(nodeName), baseline)
  );
}
