import { hasFinished, keyOf, selects } from "../../../kube/objects.js";
import type { Node, NodeSelector, Pod, PodAffinityTerm, Taint } from "../../../kube/types.js";
import { getOrSet } from "../../../util/collections.js";
import type { Tables } from "../api/store.js";
import {
  type Amounts,
  amountsOf,
  demandOf,
  HOST_PORT,
  HOSTNAME,
  isChosenBy,
  ONE,
  satisfies,
  tolerationFor,
  UNSCHEDULABLE,
} from "./fit.js";
import { type Indexes, include, ownerKey } from "./indexes.js";
import { spreadOf } from "./spread.js";

/** How many nodes that fit are compared. As in the real scheduler, a large cluster is only sampled. */
function sampleSize(nodes: number): number {
  return nodes <= 16 ? nodes : 2;
}

interface Seat {
  node: Node;
  capacity: Amounts;
  used: Map<string, number>;
  /** How many pods each workload has here. */
  owners: Map<string, number>;
  pool?: Pool;
  position: number;
}

/** Nodes with the same taints, so that a pod passes over all of them at once. */
interface Pool {
  taints: Taint[];
  seats: Seat[];
  cursor: number;
}

/** Decides where pods go. */
export class Placement {
  /** The keys of the pods that wait for a node. */
  readonly pending = new Set<string>();
  private readonly seats = new Map<string, Seat>();
  private readonly byHostname = new Map<string | undefined, Seat>();
  private readonly pools = new Map<string, Pool>();

  constructor(
    private readonly tables: Tables,
    private readonly index: Indexes,
  ) {
    tables.nodes.listeners.add(({ before, after }) => this.seatNode((after ?? before) as Node, after !== undefined));
    tables.pods.listeners.add(({ before, after }) => {
      const waits = after !== undefined && !after.spec.nodeName && !hasFinished(after);
      if (waits || (before && !before.spec.nodeName)) include(this.pending, keyOf((after ?? before) as Pod), waits);
      if (seatedOn(before) === seatedOn(after)) return;
      if (before) this.count(before, -1);
      if (after) this.count(after, 1);
    });
  }

  /** The best node that the pod fits on, if there is one. */
  choose(pod: Pod): string | undefined {
    const volumes = this.volumeSelectors(pod);
    const neighbourly = this.affinityRules(pod);
    const demand = demandOf(pod.spec);
    const owner = ownerKey(pod);
    const spread = spreadOf(pod, () => this.tables.nodes.all(), this.index);
    const fits = (seat: Seat): boolean =>
      hasRoom(seat, demand) &&
      isChosenBy(seat.node, pod.spec) &&
      volumes.every((selector) => satisfies(seat.node, selector)) &&
      spread.allows(seat.node) &&
      neighbourly.every((rule) => rule(seat.node));

    const hostname = pod.spec.nodeSelector?.[HOSTNAME] ?? volumes.map(onlyHostname).find(Boolean);
    if (hostname) {
      const seat = this.byHostname.get(hostname);
      return seat?.pool && aversion(pod, seat.pool) < Infinity && fits(seat) ? seat.node.metadata.name : undefined;
    }

    let best: { seat: Seat; cost: number; aversion: number } | undefined;
    const pools = [...this.pools.values()].map((pool) => ({ pool, dislike: aversion(pod, pool) }));
    for (const { pool, dislike } of pools.filter((it) => it.dislike < Infinity).sort((a, b) => a.dislike - b.dislike)) {
      if (best && dislike > best.aversion) break;
      for (let seen = 0, found = 0; seen < pool.seats.length && found < sampleSize(pool.seats.length); seen++) {
        pool.cursor = (pool.cursor + 1) % pool.seats.length;
        const seat = pool.seats[pool.cursor] as Seat;
        if (!fits(seat)) continue;
        found++;
        const cost =
          (spread.crowding(seat.node) * 1000 + (seat.owners.get(owner) ?? 0)) * 1000 * ONE +
          (seat.used.get("pods") ?? 0);
        if (!best || cost < best.cost) best = { seat, cost, aversion: dislike };
      }
    }
    return best?.seat.node.metadata.name;
  }

  private volumeSelectors(pod: Pod): NodeSelector[] {
    return (pod.spec.volumes ?? []).flatMap(({ persistentVolumeClaim: source }) => {
      const claim = source && this.tables.claims.get(`${pod.metadata.namespace}/${source.claimName}`);
      return this.tables.volumes.get(claim?.spec.volumeName ?? "")?.spec.nodeAffinity?.required ?? [];
    });
  }

  private affinityRules(pod: Pod): ((node: Node) => boolean)[] {
    const rules: ((node: Node) => boolean)[] = [];
    const avoid = (key: string, domains: Set<string>): void => {
      rules.push((node) => !domains.has(node.metadata.labels?.[key] ?? ""));
    };
    for (const term of repulsions(pod)) avoid(term.topologyKey, this.domains(this.podsOf(term, pod), term));
    for (const other of this.index.mayRepel(pod)) {
      for (const term of repulsions(other)) {
        if (selects(term.labelSelector, pod.metadata.labels)) avoid(term.topologyKey, this.domains([other], term));
      }
    }
    for (const term of pod.spec.affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []) {
      const domains = this.domains(this.podsOf(term, pod), term);
      const isFirstOfItsKind = domains.size === 0 && selects(term.labelSelector, pod.metadata.labels);
      if (!isFirstOfItsKind) rules.push((node) => domains.has(node.metadata.labels?.[term.topologyKey] ?? ""));
    }
    return rules;
  }

  private podsOf(term: PodAffinityTerm, pod: Pod): Pod[] {
    const namespaces = term.namespaces ?? [pod.metadata.namespace];
    return namespaces.flatMap((namespace) => this.index.podsMatching(namespace, term.labelSelector));
  }

  private domains(pods: Pod[], { topologyKey }: PodAffinityTerm): Set<string> {
    return new Set(
      pods.flatMap((pod) => this.seats.get(seatedOn(pod) ?? "")?.node.metadata.labels?.[topologyKey] ?? []),
    );
  }

  private count(pod: Pod, sign: 1 | -1): void {
    const seat = this.seats.get(seatedOn(pod) ?? "");
    if (!seat) return;
    for (const [name, amount] of demandOf(pod.spec)) seat.used.set(name, (seat.used.get(name) ?? 0) + sign * amount);
    const owner = ownerKey(pod);
    const count = (seat.owners.get(owner) ?? 0) + sign;
    if (count > 0) seat.owners.set(owner, count);
    else seat.owners.delete(owner);
  }

  private seatNode(node: Node, isPresent: boolean): void {
    const known = this.seats.get(node.metadata.name);
    const seat: Seat = known ?? { node, capacity: new Map(), used: new Map(), owners: new Map(), position: 0 };
    if (!known || seat.node.status.allocatable !== node.status.allocatable) {
      seat.capacity = amountsOf(node.status.allocatable);
    }
    seat.node = node;
    this.seats.set(node.metadata.name, seat);
    this.byHostname.set(node.metadata.labels?.[HOSTNAME], seat);
    const pool = isPresent ? this.poolFor(node) : undefined;
    if (pool === seat.pool) return;
    const moved = seat.pool?.seats.pop();
    if (seat.pool && moved && moved !== seat) {
      moved.position = seat.position;
      seat.pool.seats[seat.position] = moved;
    }
    seat.pool = pool;
    if (pool) seat.position = pool.seats.push(seat) - 1;
  }

  private poolFor({ spec }: Node): Pool {
    const taints = [...(spec.taints ?? []), ...(spec.unschedulable ? [UNSCHEDULABLE] : [])];
    const signature = taints.map(({ key, value, effect }) => `${key}=${value}:${effect}`).join();
    return getOrSet(this.pools, signature, () => ({ taints, seats: [], cursor: -1 }));
  }
}

function seatedOn(pod: Pod | undefined): string | undefined {
  return pod && !hasFinished(pod) ? pod.spec.nodeName : undefined;
}

function repulsions(pod: Pod): PodAffinityTerm[] {
  return pod.spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
}

function hasRoom({ capacity, used }: Seat, demand: Amounts): boolean {
  for (const [name, amount] of demand) {
    const limit = capacity.get(name) ?? (name.startsWith(HOST_PORT) ? ONE : 0);
    if (amount > 0 && (used.get(name) ?? 0) + amount > limit) return false;
  }
  return true;
}

/** How many of the pool's taints ask the pod to stay away; infinite if one insists. */
function aversion(pod: Pod, { taints }: Pool): number {
  let count = 0;
  for (const taint of taints) {
    if (!tolerationFor(pod.spec, taint)) count += taint.effect === "PreferNoSchedule" ? 1 : Infinity;
  }
  return count;
}

function onlyHostname({ nodeSelectorTerms: terms }: NodeSelector): string | undefined {
  const pin = terms[0]?.matchExpressions?.find(({ key, operator }) => key === HOSTNAME && operator === "In");
  return terms.length === 1 && pin?.values?.length === 1 ? pin.values[0] : undefined;
}
