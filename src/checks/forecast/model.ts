import { allocatable, podRequest, podRequests, type Resources } from "../../kube/fit.js";
import { hasFinished, isReady, isTerminating, keyOf, workloadKey, workloadOf } from "../../kube/objects.js";
import { parseQuantity } from "../../kube/quantity.js";
import type { ClusterSnapshot } from "../../kube/snapshot.js";
import type { LabelSelector, Node, NodeSelector, Pod, Workload } from "../../kube/types.js";
import { groupBy } from "../../util/collections.js";
import { LabelIndex } from "./label-index.js";

export type Snapshot = Pick<ClusterSnapshot, "nodes" | "pods" | "budgets" | "workloads" | "claims" | "volumes">;

export interface Demand extends Resources {
  /** Devices, huge pages and ephemeral storage. */
  others: [resource: string, amount: number][];
  ports: string[];
}

/** Counts some set of pods by the value of one node label. */
export class Tally {
  /** Holds no zeroes. */
  readonly counts = new Map<string, number>();

  constructor(
    readonly topologyKey: string,
    private readonly within?: ReadonlySet<NodeInfo>,
  ) {}

  domainOf(nodeInfo: NodeInfo): string | undefined {
    return nodeInfo.node.metadata.labels?.[this.topologyKey];
  }

  at(nodeInfo: NodeInfo): number {
    const domain = this.domainOf(nodeInfo);
    return domain === undefined ? 0 : (this.counts.get(domain) ?? 0);
  }

  add(nodeInfo: NodeInfo, change: number): void {
    const domain = this.domainOf(nodeInfo);
    if (domain === undefined || this.within?.has(nodeInfo) === false) return;
    const count = (this.counts.get(domain) ?? 0) + change;
    if (count === 0) this.counts.delete(domain);
    else this.counts.set(domain, count);
  }
}

/** A pod and the replacements that succeed it. */
export interface Replica {
  pod: Pod;
  demand: Demand;
  /** Whether it is Ready when it has a node. An unready pod's replacement is taken to be unready too. */
  works: boolean;
  nodeInfo?: NodeInfo;
  tallies?: Tally[];
}

/** A node and what is left of it. */
export class NodeInfo {
  readonly replicas = new Set<Replica>();
  readonly ready: boolean;
  cordoned: boolean;
  private readonly total: Resources;
  private readonly free: Resources;
  private readonly used = new Map<string, number>();

  constructor(readonly node: Node) {
    this.total = allocatable(node);
    this.free = { ...this.total };
    this.ready = isReady(node);
    this.cordoned = node.spec.unschedulable === true;
  }

  /** Higher is emptier. */
  get spareShare(): number {
    const { free, total } = this;
    return free.cpu / total.cpu + free.memory / total.memory + free.pods / total.pods;
  }

  /** The resource that is short, if one is. */
  lacks({ cpu, memory, others, ports }: Demand): string | undefined {
    if (this.free.pods < 1) return "room for more pods";
    if (cpu > 0 && cpu > this.free.cpu) return "CPU";
    if (memory > 0 && memory > this.free.memory) return "memory";
    for (const [resource, amount] of others) {
      const offer = this.node.status.allocatable?.[resource];
      if (offer === undefined && resource === "ephemeral-storage") continue;
      if ((this.used.get(resource) ?? 0) + amount > parseQuantity(offer)) return resource;
    }
    return ports.find((port) => this.used.get(port));
  }

  hold(replica: Replica): void {
    replica.nodeInfo = this;
    this.replicas.add(replica);
    this.account(replica, 1);
  }

  release(replica: Replica): void {
    replica.nodeInfo = undefined;
    this.replicas.delete(replica);
    this.account(replica, -1);
  }

  private account({ demand, tallies = [] }: Replica, sign: number): void {
    this.free.cpu -= sign * demand.cpu;
    this.free.memory -= sign * demand.memory;
    this.free.pods -= sign;
    for (const [name, amount] of demand.others) this.used.set(name, (this.used.get(name) ?? 0) + sign * amount);
    for (const port of demand.ports) this.used.set(port, (this.used.get(port) ?? 0) + sign);
    for (const tally of tallies) tally.add(this, sign);
  }
}

function demandOf(pod: Pod): Demand {
  const others = new Set<string>();
  const ports: string[] = [];
  for (const container of pod.spec.containers) {
    for (const name in container.resources?.requests) if (name !== "cpu" && name !== "memory") others.add(name);
    for (const { hostPort, protocol = "TCP" } of container.ports ?? []) {
      if (hostPort) ports.push(`host port ${hostPort}/${protocol}`);
    }
  }
  const { cpu, memory, pods } = podRequests(pod);
  return { cpu, memory, pods, others: [...others].map((name) => [name, podRequest(pod, name)]), ports };
}

/** Mixes the order, so that a short walk meets every zone and pool however the nodes are named. */
function interleave<T>(items: readonly T[]): T[] {
  const GOLDEN_RATIO = 0.618033988749895;
  return items
    .map((item, at) => ({ item, rank: (at * GOLDEN_RATIO) % 1 }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ item }) => item);
}

/** A copy of the cluster in which pods can be moved. Finished and terminating pods are left out. */
export class ClusterModel {
  readonly nodeInfos: LabelIndex<NodeInfo>;
  readonly nodeInfosByName: ReadonlyMap<string, NodeInfo>;
  readonly replicas: Replica[] = [];
  readonly namespaces = new Map<string, LabelIndex<Replica>>();
  private readonly workloads: ReadonlyMap<string, Workload>;
  private readonly claimAffinities = new Map<string, NodeSelector>();

  constructor({ nodes, pods, workloads, claims, volumes }: Snapshot) {
    const nodeInfos = interleave(nodes).map((node) => new NodeInfo(node));
    this.nodeInfos = new LabelIndex(nodeInfos, (nodeInfo) => nodeInfo.node.metadata.labels);
    this.nodeInfosByName = new Map(nodeInfos.map((nodeInfo) => [nodeInfo.node.metadata.name, nodeInfo]));
    this.workloads = new Map(workloads.map((workload) => [`${workload.kind} ${keyOf(workload)}`, workload]));
    for (const pod of pods) {
      if (hasFinished(pod) || isTerminating(pod)) continue;
      const replica: Replica = {
        pod,
        demand: demandOf(pod),
        works: isReady(pod),
        nodeInfo: undefined,
        tallies: undefined,
      };
      this.replicas.push(replica);
      this.nodeInfosByName.get(pod.spec.nodeName ?? "")?.hold(replica);
    }
    for (const [namespace, replicas] of groupBy(this.replicas, ({ pod }) => pod.metadata.namespace ?? "default")) {
      this.namespaces.set(namespace, new LabelIndex(replicas, ({ pod }) => pod.metadata.labels));
    }
    const affinities = new Map(volumes.map(({ metadata, spec }) => [metadata.name, spec.nodeAffinity?.required]));
    for (const claim of claims) {
      const affinity = affinities.get(claim.spec.volumeName ?? "");
      if (affinity) this.claimAffinities.set(keyOf(claim), affinity);
    }
  }

  select(namespace: string | undefined, selector: LabelSelector | null | undefined): Replica[] {
    return this.namespaces.get(namespace ?? "default")?.select(selector) ?? [];
  }

  workloadOf(pod: Pod): Workload | undefined {
    const reference = workloadOf(pod);
    return reference && this.workloads.get(workloadKey(reference));
  }

  /** Where the pod's volumes can be reached from. */
  volumeAffinities({ metadata, spec }: Pod): NodeSelector[] {
    return (spec.volumes ?? []).flatMap(({ persistentVolumeClaim: claim }) =>
      claim ? (this.claimAffinities.get(`${metadata.namespace}/${claim.claimName}`) ?? []) : [],
    );
  }
}
