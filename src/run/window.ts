import type { LiveCluster } from "../kube/live-cluster.js";
import { hasFinished, keyOf, leavesInDrain, zoneOf } from "../kube/objects.js";
import type { Node, Pod } from "../kube/types.js";
import { type Turn, willRun } from "../plan/schedule-types.js";
import { allocatable, mayRunOn, podRequests, type Resources } from "../scheduling/fit.js";

/** How far down the queue to look for a node that goes well with those that are out. */
const LOOKAHEAD = 64;
const RESOURCES = ["cpu", "memory", "pods"] as const;

interface Occupant {
  turn: Turn;
  zone?: string;
  /** The pods that it had to move when it was let in. */
  pods: Pod[];
  /** For each disruption budget: how many of those pods it guards, and how many it lets be away at once. */
  budgets: Map<string, { pods: number; room: number }>;
}

const knownRequests = new WeakMap<Pod, Resources>();

function requestsOf(pod: Pod): Resources {
  const requests = knownRequests.get(pod) ?? podRequests(pod);
  knownRequests.set(pod, requests);
  return requests;
}

/** Chooses which nodes are worked on together. The first is always let in; the budget is the runner's to enforce. */
export class Window {
  private readonly occupants = new Map<Turn, Occupant>();
  /** For each disruption budget, how many of the occupants' pods it guards. */
  private readonly claimed = new Map<string, number>();
  /** Nodes that have had their turn, where evicted pods are steered, and so where room is looked for first. */
  private readonly finished: string[] = [];

  constructor(private readonly cluster: LiveCluster) {}

  get size(): number {
    return this.occupants.size;
  }

  nodeNames(): string[] {
    return [...this.occupants.keys()].flatMap(({ member }) => member?.nodeName ?? []);
  }

  /** Takes the first turn that may join off the queue. */
  admit(queue: Turn[]): Turn | undefined {
    for (const [at, turn] of queue.slice(0, LOOKAHEAD).entries()) {
      const candidate = this.describe(turn);
      if (this.size > 0 && !this.mayJoin(candidate)) {
        // Control planes keep their place in the order.
        if (turn.member?.isControlPlane) return undefined;
        continue;
      }
      queue.splice(at, 1);
      this.occupants.set(turn, candidate);
      this.claim(candidate, 1);
      return turn;
    }
    return undefined;
  }

  leave(turn: Turn): void {
    this.claim(this.occupants.get(turn), -1);
    this.occupants.delete(turn);
    if (turn.member) this.finished.push(turn.member.nodeName);
  }

  private claim(occupant: Occupant | undefined, sign: 1 | -1): void {
    for (const [key, { pods }] of occupant?.budgets ?? [])
      this.claimed.set(key, (this.claimed.get(key) ?? 0) + sign * pods);
  }

  private describe(turn: Turn): Occupant {
    const nodeName = turn.member?.nodeName ?? "";
    const node = this.cluster.node(nodeName);
    const pods = willRun(turn, "drain") ? this.cluster.podsOn(nodeName).filter(leavesInDrain) : [];
    const budgets: Occupant["budgets"] = new Map();
    for (const budget of pods.flatMap((pod) => this.cluster.budgetsOf(pod))) {
      const room = budget.status ? budget.status.expectedPods - budget.status.desiredHealthy : 0;
      const key = keyOf(budget);
      budgets.set(key, { pods: (budgets.get(key)?.pods ?? 0) + 1, room });
    }
    return { turn, zone: node && zoneOf(node), pods, budgets };
  }

  private mayJoin(candidate: Occupant): boolean {
    const present = [...this.occupants.values()];
    const everyone = [...present, candidate];
    if (everyone.some(({ turn }) => turn.member?.isControlPlane)) return false;
    if (present.some(({ zone }) => zone !== candidate.zone)) return false;
    const limit = candidate.turn.settings.groupLimit;
    if (limit && present.filter(({ turn }) => turn.settings.groupLimit?.group === limit.group).length >= limit.most)
      return false;
    for (const [key, { pods, room }] of candidate.budgets) {
      const claimed = this.claimed.get(key) ?? 0;
      if (claimed > 0 && claimed + pods > room) return false;
    }
    return this.canAbsorb(everyone);
  }

  /** First fit, by requests, of the pods that have yet to move onto the nodes that stay. */
  private canAbsorb(leaving: readonly Occupant[]): boolean {
    const out = new Set(leaving.map(({ turn }) => turn.member?.nodeName));
    let homeless = leaving
      .flatMap(({ pods }) => pods)
      .filter((pod) => this.cluster.pod(keyOf(pod))?.metadata.uid === pod.metadata.uid);
    for (const node of this.candidateHosts()) {
      if (homeless.length === 0) break;
      const { name } = node.metadata;
      if (out.has(name) || node.spec.unschedulable || this.cluster.notReady.has(name)) continue;
      out.add(name);
      const free = this.freeOn(node);
      homeless = homeless.filter((pod) => {
        const needs = requestsOf(pod);
        if (RESOURCES.some((resource) => needs[resource] > free[resource]) || !mayRunOn(pod, node)) return true;
        for (const resource of RESOURCES) free[resource] -= needs[resource];
        return false;
      });
    }
    // A pod that is pinned to its node waits for that node, however few are out.
    return homeless.every((pod) => this.isPinned(pod));
  }

  private isPinned(pod: Pod): boolean {
    for (const node of this.cluster.nodes())
      if (node.metadata.name !== pod.spec.nodeName && mayRunOn(pod, node)) return false;
    return true;
  }

  private *candidateHosts(): Iterable<Node> {
    for (let at = this.finished.length - 1; at >= 0; at--) {
      const node = this.cluster.node(this.finished[at] ?? "");
      if (node) yield node;
    }
    yield* this.cluster.nodes();
  }

  private freeOn(node: Node): Resources {
    const free = allocatable(node);
    for (const pod of this.cluster.podsOn(node.metadata.name)) {
      if (hasFinished(pod)) continue;
      const needs = requestsOf(pod);
      for (const resource of RESOURCES) free[resource] -= needs[resource];
    }
    return free;
  }
}
