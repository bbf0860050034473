import type { Hold } from "../../kube/drain/holds.js";
import type { Judged } from "../../kube/drain/verdict.js";
import type { LiveCluster } from "../../kube/live-cluster.js";
import { isOurCordon } from "../../kube/marks.js";
import { podTrouble } from "../../kube/node-health.js";
import {
  hasFinished,
  isReplicated,
  isServing,
  isTerminating,
  isUnschedulable,
  keyOf,
  ownerSubject,
  workloadKey,
  workloadOf,
} from "../../kube/objects.js";
import type { Node, Pod } from "../../kube/types.js";
import { SECOND } from "../../util/duration.js";
import type { StepContext } from "../context.js";
import { replicaCounter } from "../gates/workloads.js";

/** Time for every kube-proxy to learn of a replica that has just become ready. */
const ENDPOINT_MS = 3 * SECOND;
/** A pod can be unschedulable just until its predecessor, or one that it preempts, has gone. */
const UNPLACED_MS = 15 * SECOND;

/** One that also counts other workloads' pods may be content with those. */
function isKeptByBudget(cluster: LiveCluster, pod: Pod): boolean {
  const workload = workloadOf(pod);
  return cluster.budgetsOf(pod).some(({ status }) => {
    if (!status || !workload) return false;
    const own = cluster.podsOf(workloadKey(workload)).filter((it) => !hasFinished(it)).length;
    return status.desiredHealthy > Math.max(0, status.expectedPods - own);
  });
}

/** Stands in for the PodDisruptionBudget that a workload with several replicas lacks: one of them stays ready. */
export class LastReady {
  /** The pods that it looks after, with their workloads' keys. */
  private readonly kept: Map<Pod, string>;
  /** By workload key. */
  private readonly replicas = new Map<string, number | undefined>();
  private readonly heldAt = new Map<Pod, number>();
  private readonly unplacedSince = new Map<Pod, number>();
  private readonly replicasOf: ReturnType<typeof replicaCounter>;

  constructor(
    private readonly context: StepContext,
    group: readonly Judged[],
  ) {
    const { api, clock, cluster, run, hostName } = context;
    this.replicasOf = replicaCounter(api, clock);
    this.kept = new Map(
      group.flatMap(({ pod, verdict }) => {
        const workload = workloadOf(pod);
        const isExempt =
          (verdict.action !== "delete" && isKeptByBudget(cluster, pod)) ||
          run.drains.around.exclusiveClaimOf(pod) !== undefined ||
          run.acceptance.covers({ id: "last-ready-replica", subject: ownerSubject(pod), hosts: [hostName] });
        return workload && isReplicated(workload) && !isExempt ? [[pod, workloadKey(workload)]] : [];
      }),
    );
  }

  /** Whether it has several replicas, and none is ready elsewhere. */
  mayHold(pod: Pod): boolean {
    const key = this.kept.get(pod);
    return key !== undefined && this.replicas.get(key) !== 1 && !this.isReadyElsewhere(pod, key);
  }

  /** Reads the replica counts that `holdOf` may need. */
  async refresh(): Promise<void> {
    for (const [pod, key] of this.kept) {
      const workload = workloadOf(pod);
      if (workload && !this.isReadyElsewhere(pod, key)) this.replicas.set(key, await this.replicasOf(workload));
    }
  }

  holdOf(pod: Pod): Hold | undefined {
    const { cluster, clock } = this.context;
    const key = this.kept.get(pod);
    const current = cluster.pod(keyOf(pod));
    const isAtStake = current !== undefined && current.metadata.uid === pod.metadata.uid && isServing(current);
    if (!key || !isAtStake || (this.replicas.get(key) ?? 2) < 2) return undefined;
    const held = (why: string): Hold => ({
      reason: `is the last ready pod of ${key}, and ${why}`,
      fix: `Get another replica ready, or let the workload go down with --accept last-ready-replica:${ownerSubject(pod)}`,
    });
    const others = this.othersOf(pod, key);
    if (others.some((other) => this.staysReady(other, pod))) {
      const isNew = clock.now() - (this.heldAt.get(pod) ?? -Infinity) < ENDPOINT_MS;
      return isNew ? held("another has only just become ready") : undefined;
    }
    this.heldAt.set(pod, clock.now());
    if (this.hasNoRoom(pod, others)) {
      this.kept.delete(pod);
      this.context.notice("warning", `${key} has no room on another node, so it is down until this one is back.`);
      return undefined;
    }
    const other = others.find((it) => !isServing(it));
    if (other) return held(`${keyOf(other)} is ${podTrouble(other)}`);
    return held(others.length > 0 ? "no other is ready on a node that stays" : "no other has been created yet");
  }

  private othersOf(pod: Pod, key: string): Pod[] {
    const { cluster, run } = this.context;
    return cluster
      .podsOf(key)
      .filter((other) => !hasFinished(other) && !isTerminating(other))
      .filter(({ metadata: { uid } }) => uid !== pod.metadata.uid && !run.drains.evicting.has(uid));
  }

  /** One on a node that is out counts only while a drain has yet to evict it, and so will hold it in turn. */
  private staysReady(other: Pod, pod: Pod): boolean {
    const { cluster, run } = this.context;
    const { nodeName = "" } = other.spec;
    const node = cluster.node(nodeName);
    if (!node || !isServing(other) || cluster.notReady.has(nodeName)) return false;
    return run.drains.queued.has(other.metadata.uid) || (nodeName !== pod.spec.nodeName && !isOurCordon(node));
  }

  private isReadyElsewhere(pod: Pod, key: string): boolean {
    const { queued } = this.context.run.drains;
    return this.othersOf(pod, key).some((other) => !queued.has(other.metadata.uid) && this.staysReady(other, pod));
  }

  /** The other replicas can run nowhere but here, even once the other nodes that are out are back. */
  private hasNoRoom(pod: Pod, others: readonly Pod[]): boolean {
    const { clock, settings, run } = this.context;
    const { nodeName } = pod.spec;
    const isComingBack = ({ metadata: { name } }: Node): boolean => name !== nodeName && run.drains.displaced.has(name);
    const { around } = run.drains;
    const isUnplaced = (other: Pod): boolean =>
      other.spec.nodeName === nodeName
        ? !around.otherNodeFor(other)
        : isUnschedulable(other) && !around.otherNodeFor(other, isComingBack);
    const since = this.unplacedSince.get(pod) ?? clock.now();
    if (others.length > 0 && others.every(isUnplaced)) this.unplacedSince.set(pod, since);
    else this.unplacedSince.delete(pod);
    return this.unplacedSince.has(pod) && clock.now() - since >= Math.min(UNPLACED_MS, settings.drainTimeoutMs / 2);
  }
}
