import { heedsCordon } from "../../kube/fit.js";
import { leavesInDrain } from "../../kube/objects.js";
import type { Pod } from "../../kube/types.js";
import { listOf } from "../../util/text.js";
import type { ClusterModel, Demand, NodeInfo, Replica } from "./model.js";
import { type Pool, Pools } from "./pools.js";
import { Topology } from "./topology.js";

/** How many nodes are compared before the emptiest that fits is taken. */
const SAMPLE = 16;
/** With no more nodes than this that have room, listing them beats searching. */
const SCARCE = 128;

interface Vacancies {
  nodeInfos: Set<NodeInfo>;
  /** How much of `freed` has been taken in. */
  seen: number;
}

type Fits = (nodeInfo: NodeInfo) => boolean;

function priorityOf({ pod }: Replica): number {
  return pod.spec.priority ?? 0;
}

/** Finds nodes for pods, by the default scheduler's hard rules. */
export class Scheduler {
  private readonly pools: Pools;
  private readonly topology: Topology;
  /** The nodes that have gained room, in order. */
  private readonly freed: NodeInfo[] = [];
  /** By pool and demand, once room has proved scarce. It keeps a full cluster from being searched for each pod. */
  private readonly vacancies = new Map<string, Vacancies>();
  private readonly lowestPriority: number;
  private lastReopened: NodeInfo | undefined;

  constructor(private readonly model: ClusterModel) {
    this.pools = new Pools(model);
    this.topology = new Topology(model, this.pools);
    this.lowestPriority = model.replicas.reduce((lowest, replica) => Math.min(lowest, priorityOf(replica)), 0);
  }

  remove(replica: Replica): void {
    const { nodeInfo } = replica;
    if (!nodeInfo) return;
    nodeInfo.release(replica);
    if (this.freed.at(-1) !== nodeInfo) this.freed.push(nodeInfo);
  }

  /** To be called when a node's drain is over. */
  reopen(nodeInfo: NodeInfo, stillCordoned: boolean): void {
    nodeInfo.cordoned = stillCordoned;
    this.freed.push(nodeInfo);
    this.lastReopened = nodeInfo;
  }

  find(replica: Replica): NodeInfo | undefined {
    const pool = this.pools.usableBy(replica.pod);
    const admits = this.admission(replica.pod);
    const fits: Fits = (nodeInfo) => !nodeInfo.lacks(replica.demand) && admits(nodeInfo);
    const recent = this.lastReopened;
    let best = recent && pool.members.has(recent) && fits(recent) ? recent : undefined;
    for (const nodeInfo of this.sample(pool))
      if (nodeInfo.spareShare > (best?.spareShare ?? -Infinity) && fits(nodeInfo)) best = nodeInfo;
    return best ?? (pool.nodeInfos.length > SAMPLE ? this.search(pool, replica.demand, fits) : undefined);
  }

  fitsOn({ pod, demand }: Replica, nodeInfo: NodeInfo): boolean {
    return !nodeInfo.lacks(demand) && this.pools.usableBy(pod).members.has(nodeInfo) && this.admission(pod)(nodeInfo);
  }

  /** Takes pods of lower priority off a node until this one fits there. */
  preempt(replica: Replica): { nodeInfo: NodeInfo; victims: Replica[] } | undefined {
    if (priorityOf(replica) <= this.lowestPriority) return undefined;
    for (const nodeInfo of this.sample(this.pools.usableBy(replica.pod)).filter(this.admission(replica.pod))) {
      const lesser = [...nodeInfo.replicas]
        .filter((other) => priorityOf(other) < priorityOf(replica) && leavesInDrain(other.pod))
        .sort((a, b) => priorityOf(a) - priorityOf(b));
      const victims: Replica[] = [];
      for (const victim of lesser) {
        nodeInfo.release(victim);
        victims.push(victim);
        if (nodeInfo.lacks(replica.demand)) continue;
        this.freed.push(nodeInfo);
        return { nodeInfo, victims };
      }
      for (const victim of victims) nodeInfo.hold(victim);
    }
    return undefined;
  }

  /** Why `find` finds nothing, as a clause. */
  explain({ pod, demand }: Replica, from: NodeInfo): string {
    const others = this.pools
      .usableBy(pod)
      .nodeInfos.slice(0, SCARCE)
      .filter((nodeInfo) => nodeInfo !== from);
    if (others.length === 0) {
      return this.model.volumeAffinities(pod).length > 0
        ? "its volume can be used on no other node"
        : "its selector, node affinity and tolerations allow no other node";
    }
    const rules = this.topology.rulesFor(pod);
    const reasons = others.map((nodeInfo) => {
      if (!nodeInfo.ready) return "not being Ready";
      if (nodeInfo.cordoned) return "a cordon";
      return rules.find((rule) => !rule.allows(nodeInfo))?.name ?? `lack of ${nodeInfo.lacks(demand) ?? "room"}`;
    });
    return `the other nodes are ruled out by ${listOf([...new Set(reasons)])}`;
  }

  private admission(pod: Pod): Fits {
    const rules = this.topology.rulesFor(pod);
    const ignoresCordons = !heedsCordon(pod);
    return (nodeInfo) =>
      nodeInfo.ready && (!nodeInfo.cordoned || ignoresCordons) && rules.every((rule) => rule.allows(nodeInfo));
  }

  private sample(pool: Pool): readonly NodeInfo[] {
    if (pool.nodeInfos.length <= SAMPLE) return pool.nodeInfos;
    pool.cursor = (pool.cursor + SAMPLE) % pool.nodeInfos.length;
    return pool.nodeInfos.slice(pool.cursor, pool.cursor + SAMPLE);
  }

  private search(pool: Pool, demand: Demand, fits: Fits): NodeInfo | undefined {
    const key = `${pool.id} ${JSON.stringify(demand)}`;
    const known = this.vacancies.get(key);
    if (known) return this.searchVacancies(known, pool, demand, fits);
    const roomy: NodeInfo[] = [];
    for (let step = 0; step < pool.nodeInfos.length; step++) {
      const nodeInfo = pool.nodeInfos[(pool.cursor + step) % pool.nodeInfos.length] as NodeInfo;
      if (nodeInfo.lacks(demand)) continue;
      if (fits(nodeInfo)) return nodeInfo;
      roomy.push(nodeInfo);
    }
    if (roomy.length <= SCARCE) this.vacancies.set(key, { nodeInfos: new Set(roomy), seen: this.freed.length - 1 });
    return undefined;
  }

  private searchVacancies(known: Vacancies, pool: Pool, demand: Demand, fits: Fits): NodeInfo | undefined {
    for (const nodeInfo of this.freed.slice(Math.max(0, known.seen))) {
      if (!nodeInfo.lacks(demand) && pool.members.has(nodeInfo)) known.nodeInfos.add(nodeInfo);
    }
    // The latest entry is read again next time, since that node may still be emptying.
    known.seen = this.freed.length - 1;
    for (const nodeInfo of known.nodeInfos) {
      if (nodeInfo.lacks(demand)) known.nodeInfos.delete(nodeInfo);
      else if (fits(nodeInfo)) return nodeInfo;
    }
    return undefined;
  }
}
