import type { ApiReader } from "../../kube/client.js";
import type { LiveCluster } from "../../kube/live-cluster.js";
import { podTrouble } from "../../kube/node-health.js";
import {
  hasFinished,
  isReplicated,
  isServing,
  keyOf,
  type WorkloadRef,
  workloadKey,
  workloadOf,
} from "../../kube/objects.js";
import { Collection, objectPath } from "../../kube/paths.js";
import type { Pod, Workload } from "../../kube/types.js";
import type { Clock } from "../../util/clock.js";
import { SECOND } from "../../util/duration.js";
import type { Condition } from "../waiting.js";

/** A workload that lost pods to a drain, and how many it had ready before. */
export interface Evicted extends WorkloadRef {
  ready: number;
}

const SCALABLE: Partial<Record<string, string>> = {
  Deployment: Collection.deployments,
  StatefulSet: Collection.statefulSets,
  ReplicaSet: "/apis/apps/v1/replicasets",
  ReplicationController: "/api/v1/replicationcontrollers",
};

const RECHECK_MS = 10 * SECOND;

/** Jobs and bare pods are never waited for, nor an operator's pods unless a budget says that they matter. */
export function workloadsToAwait(cluster: LiveCluster, pods: readonly Pod[]): Record<string, Evicted> {
  const found: Record<string, Evicted> = {};
  for (const pod of pods.filter(isServing)) {
    const workload = workloadOf(pod);
    if (!workload || workload.kind === "Job" || (!isReplicated(workload) && cluster.budgetsOf(pod).length === 0))
      continue;
    const key = workloadKey(workload);
    found[key] ??= { ...workload, ready: cluster.podsOf(key).filter(isServing).length };
  }
  return found;
}

export interface WorkloadWait {
  cluster: LiveCluster;
  api: ApiReader;
  clock: Clock;
  workloads: readonly Evicted[];
  /** How many of a workload's missing pods are someone else's to wait for. */
  excused(key: string, pods: readonly Pod[]): number;
}

/** Reads how many replicas a workload wants, at most every few seconds. An operator's own kind does not say. */
export function replicaCounter(api: ApiReader, clock: Clock): (workload: WorkloadRef) => Promise<number | undefined> {
  const wanted = new Map<string, { replicas: number; readAt: number }>();
  return async (workload) => {
    const collection = SCALABLE[workload.kind];
    const known = wanted.get(workloadKey(workload));
    if (!collection || (known && clock.now() - known.readAt < RECHECK_MS)) return known?.replicas;
    const current = await api.find<Workload>(objectPath(collection, workload));
    const replicas = current ? (current.spec.replicas ?? 1) : 0;
    wanted.set(workloadKey(workload), { replicas, readAt: clock.now() });
    return replicas;
  };
}

/** Holds once each workload is as ready as it was, or as it now wants to be if it has been scaled down or deleted. */
export function workloadsReady({ cluster, api, clock, workloads, excused }: WorkloadWait): Condition {
  const replicasOf = replicaCounter(api, clock);
  let remaining = [...workloads];
  return async () => {
    for (let workload = remaining[0]; workload; workload = remaining[0]) {
      const key = workloadKey(workload);
      const pods = cluster.podsOf(key);
      const ready = pods.filter(isServing).length;
      const counted = ready + excused(key, pods);
      const needed = counted < workload.ready ? Math.min(workload.ready, (await replicasOf(workload)) ?? Infinity) : 0;
      if (counted < needed) {
        const laggard = pods.find((pod) => !isServing(pod) && !pod.metadata.deletionTimestamp && !hasFinished(pod));
        return `${key} to be ready again (${ready} of ${needed}${laggard ? `; ${keyOf(laggard)} is ${podTrouble(laggard)}` : ""})`;
      }
      remaining = remaining.slice(1);
    }
    return undefined;
  };
}
