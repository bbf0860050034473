import type { DrainRule } from "../../kube/drain/rules.js";
import { isNamedIn, whyNoScaleUp } from "../../kube/drain/scale-up.js";
import type { Surroundings } from "../../kube/drain/surroundings.js";
import { isMoved, verdictOn } from "../../kube/drain/verdict.js";
import { controllerOf, leavesInDrain } from "../../kube/objects.js";
import type { Budget, Pod } from "../../kube/types.js";
import { getOrSet } from "../../util/collections.js";
import { desiredHealthy, Guard } from "./guard.js";
import { ClusterModel, type NodeInfo, type Replica, type Snapshot } from "./model.js";
import { Scheduler } from "./scheduler.js";

/** How many pods that found no node are tried again after each later drain. */
const RETRIED = 50;

export interface Stop {
  nodeName: string;
  /** Someone else's cordon, which outlasts the drain. */
  staysCordoned: boolean;
  /** Workloads as `namespace/name`, or `all`. */
  scaleUp: readonly string[];
  drain: boolean;
  drainRules: readonly DrainRule[];
}

/** A working pod's eviction. */
export interface Move {
  pod: Pod;
  stop: Stop;
  /** Its PodDisruptionBudget, if it waits for that. */
  guard?: Guard;
  isDeleted: boolean;
  /** Why its replacement runs on no other node meanwhile. */
  unplaced?: string;
}

export interface Obstacle {
  cause: "never-met" | "unhealthy" | "no-room" | "comes-back" | "scaled-up";
  guard: Guard;
  pod: Pod;
  nodeName: string;
  /** How many of the budget's pods are healthy at that moment. */
  healthy: number;
  /** For `no-room`, why an evicted pod is not back. For `never-met`, why a scale-up that was asked for cannot help. */
  reason?: string;
}

export interface Forecast {
  model: ClusterModel;
  /** The first for each budget. */
  obstacles: Obstacle[];
  overlaps: { pod: Pod; nodeName: string; budgets: Budget[] }[];
  /** Pods that have no node even after theirs is back. */
  stranded: Pod[];
  moves: Move[];
  /** Working pods that are left on a node while it is worked on, by a rule or since it is not drained. */
  stays: { pod: Pod; stop: Stop }[];
}

export interface ForecastOptions {
  around: Surroundings;
  /** Budgets that an operator adjusts during a drain, whose present numbers say nothing. */
  isManaged(budget: Budget): boolean;
  /** Pods that are Pending now may be waiting for a node that an unfinished run has cordoned. */
  retryPending: boolean;
}

/** Plays the drains through, one node at a time. A drain that sticks leaves that pod in place and goes on. */
export function forecastDrains(snapshot: Snapshot, stops: readonly Stop[], options: ForecastOptions): Forecast {
  const run = new Simulation(snapshot, options);
  for (const stop of stops) run.drain(stop);
  return {
    model: run.model,
    obstacles: [...run.obstacles.values()],
    overlaps: run.overlaps,
    stranded: run.stranded,
    moves: run.moves,
    stays: run.stays,
  };
}

class Simulation {
  readonly model: ClusterModel;
  readonly obstacles = new Map<Guard, Obstacle>();
  readonly overlaps: Forecast["overlaps"] = [];
  readonly stranded: Forecast["stranded"] = [];
  readonly moves: Move[] = [];
  readonly stays: Forecast["stays"] = [];
  private readonly around: Surroundings;
  private readonly scheduler: Scheduler;
  private readonly guards = new Map<Pod, Guard[]>();
  private readonly managed = new Set<Guard>();
  /** Each pod that is without a node through this run, and the node that it left. */
  private readonly displaced = new Map<Replica, NodeInfo>();
  private waiting: Replica[] = [];

  constructor(snapshot: Snapshot, { around, isManaged, retryPending }: ForecastOptions) {
    this.around = around;
    this.model = new ClusterModel(snapshot);
    this.scheduler = new Scheduler(this.model);
    for (const budget of snapshot.budgets) {
      const guard = new Guard(budget, this.model);
      if (isManaged(budget)) this.managed.add(guard);
      for (const { pod } of guard.replicas) getOrSet(this.guards, pod, () => []).push(guard);
    }
    if (retryPending) this.waiting = this.model.replicas.filter(({ pod }) => !pod.spec.nodeName);
    for (const replica of this.waiting) replica.works = true;
  }

  private guardsOf(pod: Pod): readonly Guard[] {
    return this.guards.get(pod) ?? [];
  }

  drain(stop: Stop): void {
    const nodeInfo = this.model.nodeInfosByName.get(stop.nodeName);
    if (!nodeInfo) return;
    nodeInfo.cordoned = true;
    const homeless: Replica[] = [];
    const rules = stop.drain ? stop.drainRules : [{ action: "skip" } as const];
    const verdicts = new Map([...nodeInfo.replicas].map((it) => [it, verdictOn(it.pod, rules, this.around)]));
    for (const [replica, { action }] of verdicts) {
      if (action === "wait") this.scheduler.remove(replica);
      if (action === "skip" && replica.works && leavesInDrain(replica.pod)) this.stays.push({ pod: replica.pod, stop });
    }
    // Unready pods go first: once a healthy one has left, their budget may no longer release them.
    const leaving = [...verdicts]
      .filter(([, verdict]) => isMoved(verdict))
      .sort(([a, first], [b, second]) => first.order - second.order || Number(a.works) - Number(b.works))
      .map(([replica]) => replica);
    const isDeleted = (replica: Replica): boolean => verdicts.get(replica)?.action === "delete";
    let remaining = leaving;
    for (let before = Number.POSITIVE_INFINITY; remaining.length + homeless.length < before; ) {
      before = remaining.length + homeless.length;
      const retried = homeless.splice(0).filter((replica) => !this.settle(replica, homeless));
      homeless.push(...retried);
      const held = remaining.length;
      remaining = remaining.filter((replica) => !this.evict(replica, nodeInfo, homeless, isDeleted(replica)));
      if (remaining.length === 0) break;
      if (remaining.length < held) before = Number.POSITIVE_INFINITY;
    }
    for (const replica of remaining) this.noteObstacle(replica, nodeInfo, stop);
    for (const replica of leaving.filter(({ works }) => works)) {
      const [guard] = isDeleted(replica) ? [] : this.guardsOf(replica.pod);
      const move: Move = { pod: replica.pod, stop, guard, isDeleted: isDeleted(replica) };
      if (!remaining.includes(replica) && (replica.nodeInfo ?? nodeInfo) === nodeInfo)
        this.noteUnplaced(move, replica, nodeInfo);
      this.moves.push(move);
    }
    this.reopen(nodeInfo, stop, homeless);
  }

  /** One that tolerates the cordon is taken to come back only if it must: the scheduler is asked to prefer other nodes. */
  private noteUnplaced(move: Move, replica: Replica, nodeInfo: NodeInfo): void {
    const { pod, guard, stop } = move;
    if (replica.nodeInfo && this.around.otherNodeFor({ ...pod, spec: { ...pod.spec, nodeName: stop.nodeName } }))
      return;
    move.unplaced = this.whyAway(replica, nodeInfo);
    if (!replica.nodeInfo || !guard || this.managed.has(guard) || this.obstacles.has(guard)) return;
    const healthy = guard.replicas.filter((it) => it.works && it.nodeInfo && it.nodeInfo !== nodeInfo).length;
    if (healthy < guard.desired)
      this.obstacles.set(guard, { cause: "comes-back", guard, pod, nodeName: stop.nodeName, healthy });
  }

  private whyAway(replica: Replica, from: NodeInfo): string {
    if (!controllerOf(replica.pod)) return "it has no controller to replace it";
    const isPinned = this.model.workloadOf(replica.pod)?.spec.template.spec.nodeName;
    return isPinned ? "its template names its node" : this.scheduler.explain(replica, from);
  }

  private evict(replica: Replica, nodeInfo: NodeInfo, homeless: Replica[], isDeleted: boolean): boolean {
    const { pod } = replica;
    const guards = isDeleted || (pod.status.phase === "Pending" && !replica.works) ? [] : this.guardsOf(pod);
    if (guards.length > 1 || guards.some((guard) => !this.managed.has(guard) && !guard.releases(replica))) return false;
    // A template that names its node bypasses the scheduler, and so the cordon.
    if (this.model.workloadOf(pod)?.spec.template.spec.nodeName) return true;
    this.scheduler.remove(replica);
    this.noteLeft(replica, nodeInfo);
    if (controllerOf(pod) && !this.settle(replica, homeless)) homeless.push(replica);
    return true;
  }

  private settle(replica: Replica, homeless: Replica[]): boolean {
    const free = this.scheduler.find(replica);
    const found = free ? { nodeInfo: free, victims: [] } : this.scheduler.preempt(replica);
    if (!found) return false;
    this.place(replica, found.nodeInfo);
    for (const victim of found.victims) {
      this.noteLeft(victim, found.nodeInfo);
      if (controllerOf(victim.pod)) homeless.push(victim);
    }
    return true;
  }

  private noteLeft(replica: Replica, nodeInfo: NodeInfo): void {
    this.displaced.set(replica, nodeInfo);
    if (replica.works) for (const guard of this.guardsOf(replica.pod)) guard.healthy--;
  }

  private place(replica: Replica, nodeInfo: NodeInfo): void {
    nodeInfo.hold(replica);
    this.displaced.delete(replica);
    if (replica.works) for (const guard of this.guardsOf(replica.pod)) guard.healthy++;
  }

  private reopen(nodeInfo: NodeInfo, stop: Stop, homeless: Replica[]): void {
    this.scheduler.reopen(nodeInfo, stop.staysCordoned);
    const earlier = this.waiting.filter((replica) => {
      if (!this.scheduler.fitsOn(replica, nodeInfo)) return true;
      this.place(replica, nodeInfo);
      return false;
    });
    const unplaced: Replica[] = [];
    for (const replica of homeless) if (!this.settle(replica, homeless)) unplaced.push(replica);
    // A pod that must be beside another can follow only once that one is back.
    const stranded = unplaced.filter((replica) => !this.settle(replica, []));
    for (const replica of stranded) {
      const wasEvicted = this.displaced.get(replica) === nodeInfo;
      if (replica.works && wasEvicted) this.stranded.push(replica.pod);
    }
    this.waiting = [...earlier, ...stranded].slice(-RETRIED);
  }

  private noteObstacle(replica: Replica, nodeInfo: NodeInfo, stop: Stop): void {
    const { pod } = replica;
    const { nodeName } = stop;
    const guards = this.guardsOf(pod);
    const [guard] = guards;
    if (guards.length > 1) this.overlaps.push({ pod, nodeName, budgets: guards.map(({ budget }) => budget) });
    else if (guard && !this.obstacles.has(guard)) {
      this.obstacles.set(guard, {
        guard,
        pod,
        nodeName,
        healthy: guard.healthy,
        ...this.cause(guard, replica, nodeInfo, stop),
      });
    }
  }

  private cause(guard: Guard, replica: Replica, nodeInfo: NodeInfo, stop: Stop): Pick<Obstacle, "cause" | "reason"> {
    if (guard.isNeverMet) return this.withScaleUp(guard, replica, nodeInfo, stop) ?? { cause: "never-met" };
    const away = guard.replicas.filter((other) => other.works && this.displaced.has(other));
    const [first] = away;
    if (!first || guard.healthy + away.length <= guard.desired) return { cause: "unhealthy" };
    return { cause: "no-room", reason: this.whyAway(first, this.displaced.get(first) ?? nodeInfo) };
  }

  private withScaleUp(
    guard: Guard,
    replica: Replica,
    nodeInfo: NodeInfo,
    { scaleUp }: Stop,
  ): Pick<Obstacle, "cause" | "reason"> | undefined {
    if (!isNamedIn(scaleUp, replica.pod) || this.model.workloadOf(replica.pod)?.spec.replicas !== 1) return undefined;
    const refuse = (reason: string): Pick<Obstacle, "cause" | "reason"> => ({ cause: "never-met", reason });
    const unfit = whyNoScaleUp(scaleUp, replica.pod, this.around);
    if (unfit) return refuse(unfit);
    if (desiredHealthy(guard.budget, guard.expected + 1) > guard.healthy) return refuse("the budget would need it too");
    return this.scheduler.find(replica) ? { cause: "scaled-up" } : refuse(this.scheduler.explain(replica, nodeInfo));
  }
}
