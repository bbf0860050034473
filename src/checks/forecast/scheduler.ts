import { leavesInDrain } from "../../kube/objects.js";
import type { Pod } from "../../kube/types.js";
import { listOf } from "../../util/text.js";
import { tolerates, UNSCHEDULABLE_TAINT } from "./fit.js";
import type { ClusterModel, Demand, Replica, Slot } from "./model.js";
import { type Pool, Pools } from "./pools.js";
import { Topology } from "./topology.js";

/** How many nodes are compared before the emptiest that fits is taken. */
const SAMPLE = 16;
/** With no more nodes than this that have room, listing them beats searching. */
const SCARCE = 128;

interface Vacancies {
  slots: Set<Slot>;
  /** How much of `freed` has been taken in. */
  seen: number;
}

type Fits = (slot: Slot) => boolean;

function priorityOf({ pod }: Replica): number {
  return pod.spec.priority ?? 0;
}

/** Finds nodes for pods, by the default scheduler's hard rules. */
export class Scheduler {
  private readonly pools: Pools;
  private readonly topology: Topology;
  /** The nodes that have gained room, in order. */
  private readonly freed: Slot[] = [];
  /** By pool and demand, once room has proved scarce. It keeps a full cluster from being searched for each pod. */
  private readonly vacancies = new Map<string, Vacancies>();
  private readonly lowestPriority: number;
  private lastReopened: Slot | undefined;

  constructor(private readonly model: ClusterModel) {
    this.pools = new Pools(model);
    this.topology = new Topology(model, this.pools);
    this.lowestPriority = model.replicas.reduce((lowest, replica) => Math.min(lowest, priorityOf(replica)), 0);
  }

  remove(replica: Replica): void {
    const { slot } = replica;
    if (!slot) return;
    slot.release(replica);
    if (this.freed.at(-1) !== slot) this.freed.push(slot);
  }

  /** To be called when a node's drain is over. */
  reopen(slot: Slot, stillCordoned: boolean): void {
    slot.cordoned = stillCordoned;
    this.freed.push(slot);
    this.lastReopened = slot;
  }

  find(replica: Replica): Slot | undefined {
    const pool = this.pools.usableBy(replica.pod);
    const admits = this.admission(replica.pod);
    const fits: Fits = (slot) => !slot.lacks(replica.demand) && admits(slot);
    const recent = this.lastReopened;
    let best = recent && pool.members.has(recent) && fits(recent) ? recent : undefined;
    for (const slot of this.sample(pool))
      if (slot.spareShare > (best?.spareShare ?? -Infinity) && fits(slot)) best = slot;
    return best ?? (pool.slots.length > SAMPLE ? this.search(pool, replica.demand, fits) : undefined);
  }

  fitsOn({ pod, demand }: Replica, slot: Slot): boolean {
    return !slot.lacks(demand) && this.pools.usableBy(pod).members.has(slot) && this.admission(pod)(slot);
  }

  /** Takes pods of lower priority off a node until this one fits there. */
  preempt(replica: Replica): { slot: Slot; victims: Replica[] } | undefined {
    if (priorityOf(replica) <= this.lowestPriority) return undefined;
    for (const slot of this.sample(this.pools.usableBy(replica.pod)).filter(this.admission(replica.pod))) {
      const lesser = [...slot.replicas]
        .filter((other) => priorityOf(other) < priorityOf(replica) && leavesInDrain(other.pod))
        .sort((a, b) => priorityOf(a) - priorityOf(b));
      const victims: Replica[] = [];
      for (const victim of lesser) {
        slot.release(victim);
        victims.push(victim);
        if (slot.lacks(replica.demand)) continue;
        this.freed.push(slot);
        return { slot, victims };
      }
      for (const victim of victims) slot.hold(victim);
    }
    return undefined;
  }

  /** Why `find` finds nothing, as a clause. */
  explain({ pod, demand }: Replica, from: Slot): string {
    const others = this.pools
      .usableBy(pod)
      .slots.slice(0, SCARCE)
      .filter((slot) => slot !== from);
    if (others.length === 0) {
      return this.model.volumeAffinities(pod).length > 0
        ? "its volume can be used on no other node"
        : "its selector, node affinity and tolerations allow no other node";
    }
    const rules = this.topology.rulesFor(pod);
    const reasons = others.map((slot) => {
      if (!slot.ready) return "not being Ready";
      if (slot.cordoned) return "a cordon";
      return rules.find((rule) => !rule.allows(slot))?.name ?? `lack of ${slot.lacks(demand) ?? "room"}`;
    });
    return `the other nodes are ruled out by ${listOf([...new Set(reasons)])}`;
  }

  private admission(pod: Pod): Fits {
    const rules = this.topology.rulesFor(pod);
    const ignoresCordons = tolerates(pod, { key: UNSCHEDULABLE_TAINT, effect: "NoSchedule" });
    return (slot) => slot.ready && (!slot.cordoned || ignoresCordons) && rules.every((rule) => rule.allows(slot));
  }

  private sample(pool: Pool): readonly Slot[] {
    if (pool.slots.length <= SAMPLE) return pool.slots;
    pool.cursor = (pool.cursor + SAMPLE) % pool.slots.length;
    return pool.slots.slice(pool.cursor, pool.cursor + SAMPLE);
  }

  private search(pool: Pool, demand: Demand, fits: Fits): Slot | undefined {
    const key = `${pool.id} ${JSON.stringify(demand)}`;
    const known = this.vacancies.get(key);
    if (known) return this.searchVacancies(known, pool, demand, fits);
    const roomy: Slot[] = [];
    for (let step = 0; step < pool.slots.length; step++) {
      const slot = pool.slots[(pool.cursor + step) % pool.slots.length] as Slot;
      if (slot.lacks(demand)) continue;
      if (fits(slot)) return slot;
      roomy.push(slot);
    }
    if (roomy.length <= SCARCE) this.vacancies.set(key, { slots: new Set(roomy), seen: this.freed.length - 1 });
    return undefined;
  }

  private searchVacancies(known: Vacancies, pool: Pool, demand: Demand, fits: Fits): Slot | undefined {
    for (const slot of this.freed.slice(Math.max(0, known.seen))) {
      if (!slot.lacks(demand) && pool.members.has(slot)) known.slots.add(slot);
    }
    // The latest entry is read again next time, since that node may still be emptying.
    known.seen = this.freed.length - 1;
    for (const slot of known.slots) {
      if (slot.lacks(demand)) known.slots.delete(slot);
      else if (fits(slot)) return slot;
    }
    return undefined;
  }
}
