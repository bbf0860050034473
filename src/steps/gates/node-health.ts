import type { ApiReader } from "../../kube/client.js";
import type { LiveCluster } from "../../kube/live-cluster.js";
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
  readyCondition,
} from "../../kube/objects.js";
import { Collection, objectPath } from "../../kube/paths.js";
import type { CsiNode, Node, Pod, Workload } from "../../kube/types.js";
import type { Clock } from "../../util/clock.js";
import { SECOND } from "../../util/duration.js";
import type { Condition } from "../step.js";

const RECHECK_MS = 10 * SECOND;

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

export interface HealthSources {
  cluster: LiveCluster;
  api: ApiReader;
  clock: Clock;
}

/** A node that had no network plugin before the run is no worse for still having none. */
export function isUp({ withoutNetwork }: Pick<LiveCluster, "withoutNetwork">, node: Node): boolean {
  return isReady(node) || (lacksNetworkPlugin(node) && withoutNetwork.has(node.metadata.name));
}

export function heartbeatOf(node: Node | undefined): string | undefined {
  return node && readyCondition(node)?.lastHeartbeatTime;
}

function daemonSetOf(pod: Pod): string | undefined {
  return isDaemon(pod) ? `${pod.metadata.namespace}/${controllerOf(pod)?.name}` : undefined;
}

function devicesOf(node: Node | undefined): Record<string, number> {
  const amounts = Object.entries(node?.status.allocatable ?? {}).map(([name, amount]): [string, number] => [
    name,
    Number.parseFloat(amount) * (amount.endsWith("k") ? 1000 : 1),
  ]);
  return Object.fromEntries(amounts.filter(([name, amount]) => name.includes("/") && amount > 0));
}

export function startTimes({ status }: Pod): string[] {
  return status.containerStatuses?.flatMap(({ state }) => state?.running?.startedAt ?? []) ?? [];
}

export async function csiDriversOn(api: ApiReader, nodeName: string): Promise<string[]> {
  const csiNode = await api.find<CsiNode>(objectPath(Collection.csiNodes, { name: nodeName }));
  return csiNode?.spec.drivers?.map(({ name }) => name) ?? [];
}

/** All of a baseline that the watches show. */
export function observeNode(cluster: LiveCluster, nodeName: string): Omit<NodeBaseline, "csiDrivers"> {
  const node = cluster.node(nodeName);
  const pods = cluster.podsOn(nodeName);
  const serving = pods.filter(isServing);
  return {
    kubeletVersion: node && kubeletVersionOf(node),
    bootId: node?.status.nodeInfo.bootID,
    wasDown: !node || !isUp(cluster, node),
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
  const waiting = pod.status.containerStatuses?.find((status) => status.state?.waiting)?.state?.waiting?.reason;
  return waiting ?? (pod.status.phase === "Running" || hasFinished(pod) ? "not ready" : "pending");
}

export function awaitedReadiness(cluster: LiveCluster, nodeName: string, node: Node | undefined): string | undefined {
  if (node && isUp(cluster, node)) return undefined;
  return `Node ${nodeName} to be Ready${node && lacksNetworkPlugin(node) ? " (its network plugin is not)" : ""}`;
}

export function awaitedNode(cluster: LiveCluster, nodeName: string): string | undefined {
  return awaitedReadiness(cluster, nodeName, cluster.node(nodeName));
}

export function awaitedStaticPods(cluster: LiveCluster, keys: readonly string[]): string | undefined {
  for (const key of keys) {
    const pod = cluster.pod(key);
    if (!pod || !isServing(pod)) return `static pod ${key} (${podTrouble(pod)})`;
  }
  return undefined;
}

function awaitedResources(node: Node | undefined, { devices, pressures }: NodeBaseline): string | undefined {
  const pressure = pressures && pressuresOn(node).find((type) => !pressures.includes(type));
  if (pressure) return `Node ${node?.metadata.name} to stop reporting ${pressure}`;
  const now = devicesOf(node);
  const short = Object.entries(devices).find(([name, amount]) => (now[name] ?? 0) < amount);
  return short && `${short[0]} to be offered again (${now[short[0]] ?? 0} of ${short[1]})`;
}

/** A DaemonSet that has no pod here any more is waited for only while it exists and lacks one somewhere. */
function daemonsReady({ cluster, api, clock }: HealthSources, nodeName: string, names: readonly string[]): Condition {
  const gone = new Set<string>();
  let missingSince: number | undefined;
  return async () => {
    const pods = cluster.podsOn(nodeName);
    for (const name of names.filter((daemonSet) => !gone.has(daemonSet))) {
      const own = pods.filter((pod) => daemonSetOf(pod) === name);
      if (own.some(isServing)) continue;
      if (own[0]) return `DaemonSet pod ${keyOf(own[0])} (${podTrouble(own[0])})`;
      missingSince ??= clock.now();
      if (clock.now() - missingSince < RECHECK_MS) return `a pod of DaemonSet ${name}`;
      missingSince = undefined;
      const [namespace, short = ""] = name.split("/");
      const status = (await api.find<Workload>(objectPath(Collection.daemonSets, { namespace, name: short })))?.status;
      if (status && (status.numberReady ?? 0) < (status.desiredNumberScheduled ?? 0))
        return `a pod of DaemonSet ${name}`;
      gone.add(name);
    }
    return undefined;
  };
}

/**
 * The one judgement of a node's health: it is Ready, and all that worked on it before works.
 * A static pod with no mirror pod has had its manifest removed, which a playbook may do on purpose.
 */
export function nodeHealth(sources: HealthSources, nodeName: string, baseline: NodeBaseline): Condition {
  const { cluster } = sources;
  const daemons = daemonsReady(sources, nodeName, baseline.daemonSets);
  const staticPods = (): string[] => Object.keys(baseline.staticPods).filter((key) => cluster.pod(key));
  return async () =>
    awaitedNode(cluster, nodeName) ??
    awaitedStaticPods(cluster, staticPods()) ??
    (await daemons()) ??
    awaitedResources(cluster.node(nodeName), baseline);
}

export async function awaitedCsiDrivers(
  api: ApiReader,
  nodeName: string,
  { csiDrivers }: NodeBaseline,
): Promise<string | undefined> {
  const registered = csiDrivers.length > 0 ? await csiDriversOn(api, nodeName) : [];
  const missing = csiDrivers.find((driver) => !registered.includes(driver));
  return missing && `CSI driver ${missing} to register`;
}
