import type { ApiReader } from "../../kube/client.js";
import type { LiveCluster } from "../../kube/live-cluster.js";
import type { NodeBaseline } from "../../kube/node-health.js";
import { awaitedHealth, awaitedNode, daemonSetOf } from "../../kube/node-health.js";
import { readyCondition } from "../../kube/objects.js";
import { Collection, objectPath } from "../../kube/paths.js";
import type { CsiNode, Node, Workload } from "../../kube/types.js";
import type { Clock } from "../../util/clock.js";
import { SECOND } from "../../util/duration.js";
import type { Condition } from "../waiting.js";

const RECHECK_MS = 10 * SECOND;

export interface HealthSources {
  cluster: LiveCluster;
  api: ApiReader;
  clock: Clock;
}

export function heartbeatOf(node: Node | undefined): string | undefined {
  return node && readyCondition(node)?.lastHeartbeatTime;
}

export async function csiDriversOn(api: ApiReader, nodeName: string): Promise<string[]> {
  const csiNode = await api.find<CsiNode>(objectPath(Collection.csiNodes, { name: nodeName }));
  return csiNode?.spec.drivers?.map(({ name }) => name) ?? [];
}

/** Holds once the node is healthy. A DaemonSet with no pod here is waited for only while it exists and lacks one. */
export function nodeHealth(
  { cluster, api, clock }: HealthSources,
  nodeName: string,
  baseline: NodeBaseline,
): Condition {
  let { daemonSets } = baseline;
  let missingSince: number | undefined;
  return async () => {
    const missing = daemonSets.filter((name) => !cluster.podsOn(nodeName).some((pod) => daemonSetOf(pod) === name));
    missingSince = missing.length > 0 && !awaitedNode(cluster, nodeName) ? (missingSince ?? clock.now()) : undefined;
    if (missingSince !== undefined && clock.now() - missingSince >= RECHECK_MS) {
      missingSince = undefined;
      for (const key of missing) {
        const [namespace, name = ""] = key.split("/");
        const status = (await api.find<Workload>(objectPath(Collection.daemonSets, { namespace, name })))?.status;
        const lacksPod = status && (status.numberReady ?? 0) < (status.desiredNumberScheduled ?? 0);
        if (!lacksPod) daemonSets = daemonSets.filter((other) => other !== key);
      }
    }
    return awaitedHealth(cluster, nodeName, { ...baseline, daemonSets });
  };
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
