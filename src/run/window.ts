import { allocatable, mayRunOn, podRequests, type Resources } from "../kube/fit.js";
import type { LiveCluster } from "../kube/live-cluster.js";
import {
  hasFinished,
  isReplicated,
  isServing,
  keyOf,
  leavesInDrain,
  workloadKey,
  workloadOf,
  zoneOf,
} from "../kube/objects.js";
import type { Node, Pod } from "../kube/types.js";
import { goesOut, type HostPlay } from "../plan/schedule-types.js";

/** How far down the queue to look for a node that goes well with those that are out. */
const LOOKAHEAD = 64;
const RESOURCES = ["cpu", "memory", "pods"] as const;

/** How many pods a disruption budget guards on some nodes, and how many it lets be away at once. */
interface Claim {
  pods: number;
  room: number;
}

interface Occupant {
  hostPlay: HostPlay;
  zone?: string;
  /** The pods that had to move, or might restart, when it was let in. */
  pods: Pod[];
  budgets: Map<string, Claim>;
  /** The keys of its pods' workloads that have no PodDisruptionBudget. */
  unguarded: Set<string>;
}

const knownRequests = new WeakMap<Pod, Resources>();

function requestsOf(pod: Pod): Resources {
  const requests = knownRequests.get(pod) ?? podRequests(pod);
  knownRequests.set(pod, requests);
  return requests;
}

/** Nodes that a budget lets go only a few at a time would otherwise be left to trail through a half-empty window. */
function mostContestedFirst(candidates: readonly Occupant[]): Occupant[] {
  const waiting = new Map<string, number>();
  for (const { budgets } of candidates)
    for (const [key, { pods }] of budgets) waiting.set(key, (waiting.get(key) ?? 0) + pods);
  const ranked = candidates.map((candidate) => {
    const rounds = [...candidate.budgets].map(([key, { room }]) => (waiting.get(key) ?? 0) / Math.max(1, room));
    return { candidate, rounds: Math.max(1, ...rounds) };
  });
  return ranked.sort((a, b) => b.rounds - a.rounds).map(({ candidate }) => candidate);
}

/** Chooses which nodes are worked on together. The first is always let in; --max-unavailable is the runner's to enforce. */
export class Window {
  private readonly occupants = new Map<HostPlay, Occupant>();
  /** The occupants' claims together, by budget. */
  private readonly claimed = new Map<string, Claim>();
  /** Nodes that are done, where evicted pods are steered, and so where room is looked for first. */
  private readonly finished: string[] = [];

  constructor(
    private readonly cluster: LiveCluster,
    private readonly width: number,
    /** Whether the host may be worked on beside these others, whatever their pods. */
    private readonly mayGoBeside: (hostPlay: HostPlay, others: readonly HostPlay[]) => boolean,
  ) {}

  get isFull(): boolean {
    return this.occupants.size >= this.width;
  }

  get size(): number {
    return this.occupants.size;
  }

  nodeNames(): string[] {
    return [...this.occupants.keys()].flatMap(({ member }) => member?.nodeName ?? []);
  }

  /** Takes a host that may join off the queue. Work that was cut short goes first. */
  admit(queue: HostPlay[]): HostPlay | undefined {
    const candidates = this.candidatesAmong(queue);
    const begun = candidates.filter(({ hostPlay }) => hostPlay.begun);
    const fresh = mostContestedFirst(candidates.filter(({ hostPlay }) => !hostPlay.begun));
    const chosen = [...begun, ...fresh].find((it) => this.size === 0 || this.mayJoin(it));
    if (!chosen) return undefined;
    queue.splice(queue.indexOf(chosen.hostPlay), 1);
    this.occupants.set(chosen.hostPlay, chosen);
    this.claim(chosen, 1);
    return chosen.hostPlay;
  }

  leave(hostPlay: HostPlay): void {
    this.claim(this.occupants.get(hostPlay), -1);
    this.occupants.delete(hostPlay);
    if (hostPlay.member) this.finished.push(hostPlay.member.nodeName);
  }

  /** Zones and control planes keep their place in the order, as do all nodes when they go singly. */
  private candidatesAmong(queue: readonly HostPlay[]): Occupant[] {
    const ahead = queue.slice(0, this.width > 1 ? LOOKAHEAD : 1);
    const controlPlaneAt = ahead.findIndex(({ member }) => member?.isControlPlane);
    const candidates = (controlPlaneAt < 0 ? ahead : ahead.slice(0, controlPlaneAt || 1)).map((hostPlay) =>
      this.describe(hostPlay),
    );
    return this.size > 0 ? candidates : candidates.filter(({ zone }) => zone === candidates[0]?.zone);
  }

  private claim(occupant: Occupant | undefined, sign: 1 | -1): void {
    for (const [key, { pods, room }] of occupant?.budgets ?? []) {
      const claimed = (this.claimed.get(key)?.pods ?? 0) + sign * pods;
      if (claimed === 0) this.claimed.delete(key);
      else this.claimed.set(key, { pods: claimed, room: this.atMost(key, room) });
    }
  }

  /** A budget's `expectedPods` can count a stopping pod beside its replacement, so room never grows while it is claimed. */
  private atMost(key: string, room: number): number {
    return Math.min(room, this.claimed.get(key)?.room ?? room);
  }

  private describe(hostPlay: HostPlay): Occupant {
    const nodeName = hostPlay.member?.nodeName ?? "";
    const node = this.cluster.node(nodeName);
    const pods = goesOut(hostPlay) ? this.cluster.podsOn(nodeName).filter(leavesInDrain) : [];
    const budgets: Occupant["budgets"] = new Map();
    for (const budget of pods.flatMap((pod) => this.cluster.budgetsOf(pod))) {
      const room = budget.status ? budget.status.expectedPods - budget.status.desiredHealthy : 0;
      const key = keyOf(budget);
      budgets.set(key, { pods: (budgets.get(key)?.pods ?? 0) + 1, room: this.atMost(key, room) });
    }
    const unguarded = pods.flatMap((pod) => {
      const workload = this.cluster.budgetsOf(pod).length === 0 ? workloadOf(pod) : undefined;
      return workload && isReplicated(workload) ? workloadKey(workload) : [];
    });
    return { hostPlay, zone: node && zoneOf(node), pods, budgets, unguarded: new Set(unguarded) };
  }

  private mayJoin(candidate: Occupant): boolean {
    const present = [...this.occupants.values()];
    const everyone = [...present, candidate];
    if (present.some(({ zone }) => zone !== candidate.zone)) return false;
    if (!this.mayGoBeside(candidate.hostPlay, [...this.occupants.keys()])) return false;
    for (const [key, { pods, room }] of candidate.budgets) {
      const claimed = this.claimed.get(key)?.pods ?? 0;
      if (claimed > 0 && claimed + pods > room) return false;
    }
    const out = new Set(everyone.map(({ hostPlay }) => hostPlay.member?.nodeName));
    const isUpElsewhere = (key: string): boolean =>
      this.cluster.podsOf(key).some((pod) => isServing(pod) && !out.has(pod.spec.nodeName));
    const shared = [...candidate.unguarded].filter((key) => present.some(({ unguarded }) => unguarded.has(key)));
    return shared.every(isUpElsewhere) && this.canAbsorb(everyone);
  }

  /** First fit, by requests, of the pods that have yet to move onto the nodes that stay. */
  private canAbsorb(leaving: readonly Occupant[]): boolean {
    const out = new Set(leaving.map(({ hostPlay }) => hostPlay.member?.nodeName));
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
