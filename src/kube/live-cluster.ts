import { isDeepStrictEqual } from "node:util";
import type { Clock } from "../util/clock.js";
import type { ApiReader } from "./client.js";
import { Informer } from "./informer.js";
import type { ClusterView } from "./node-health.js";
import { guards, isReady, keyOf, workloadKey, workloadOf } from "./objects.js";
import { Collection, inNamespace, SYSTEM_NAMESPACE } from "./paths.js";
import { slimNode, slimObject, slimPod } from "./slim.js";
import type { Budget, KubeObject, Lease, Node, Pod } from "./types.js";

class Index<T extends KubeObject> {
  private readonly groups = new Map<string, Map<string, T>>();

  constructor(private readonly groupOf: (item: T) => string | undefined) {}

  get(group: string): T[] {
    return [...(this.groups.get(group)?.values() ?? [])];
  }

  find(group: string, key: string): T | undefined {
    return this.groups.get(group)?.get(key);
  }

  replace(before: T | undefined, after: T | undefined): void {
    if (before) this.groups.get(this.groupOf(before) ?? "")?.delete(keyOf(before));
    const group = after && this.groupOf(after);
    if (after && group) this.groups.set(group, (this.groups.get(group) ?? new Map()).set(keyOf(after), after));
  }
}

/** When a Lease's latest renewals were seen, by our own clock, oldest first. They all come from one holder. */
export interface Renewals {
  holder?: string;
  seenAt: number[];
  /** The time between them by the holder's clock, which a late delivery does not stretch. */
  paceMs?: number;
}

/** Nodes, pods, budgets and the controllers' Leases, as watches report them. */
export class LiveCluster implements ClusterView {
  /** The names of the Nodes that do not read Ready. */
  readonly notReady = new Set<string>();
  withoutNetwork: ReadonlySet<string> = new Set();
  private readonly nodeInformer: Informer<Node>;
  private readonly podInformer: Informer<Pod>;
  private readonly informers: Pick<Informer<KubeObject>, "follow" | "reconnect" | "problem" | "hasSynced">[];
  private readonly podsByNode = new Index<Pod>((pod) => pod.spec.nodeName);
  private readonly podsByWorkload = new Index<Pod>((pod) => {
    const workload = workloadOf(pod);
    return workload && workloadKey(workload);
  });
  private readonly budgetsByNamespace = new Index<Budget>((budget) => budget.metadata.namespace);
  /** The keys of the budgets that select each pod, until any selector changes. */
  private guarding = new WeakMap<Pod, string[]>();
  private readonly revisions = new Map<string | undefined, number>();
  private readonly renewals = new Map<string, Renewals>();
  private readonly listeners = new Set<() => void>();
  private readonly stopping = new AbortController();

  constructor(
    private readonly api: ApiReader,
    private readonly clock: Clock,
  ) {
    const inform = <T extends KubeObject>(
      path: string,
      keep: (item: T) => T,
      index: (before?: T, after?: T) => void,
    ): Informer<T> =>
      new Informer<T>({
        api,
        clock,
        path,
        keep,
        onState: () => this.announce(),
        onChange: (before, after) => {
          index(before, after);
          this.announce();
        },
      });
    this.nodeInformer = inform<Node>(Collection.nodes, slimNode, (before, after) => {
      this.revise((after ?? before)?.metadata.name);
      if (before) this.notReady.delete(before.metadata.name);
      if (after && !isReady(after)) this.notReady.add(after.metadata.name);
    });
    this.podInformer = inform<Pod>(Collection.pods, slimPod, (before, after) => {
      this.revise(before?.spec.nodeName);
      this.revise(after?.spec.nodeName);
      this.podsByNode.replace(before, after);
      this.podsByWorkload.replace(before, after);
    });
    this.informers = [
      this.nodeInformer,
      this.podInformer,
      inform<Budget>(Collection.budgets, slimObject, (before, after) => {
        this.budgetsByNamespace.replace(before, after);
        if (!before || !after || !isDeepStrictEqual(before.spec.selector, after.spec.selector))
          this.guarding = new WeakMap();
      }),
      inform<Lease>(inNamespace(Collection.leases, SYSTEM_NAMESPACE), slimObject, (before, after) =>
        this.noteRenewal(before, after),
      ),
    ];
  }

  start(): void {
    for (const informer of this.informers) void informer.follow(this.stopping.signal);
  }

  stop(): void {
    this.stopping.abort();
  }

  /** Moves the watches off a control plane that is about to be disturbed. */
  avoid(hostName: string): void {
    if (this.api.avoid(hostName)) for (const informer of this.informers) informer.reconnect();
  }

  /** Whether everything has been read at least once. */
  get hasSynced(): boolean {
    return this.informers.every((informer) => informer.hasSynced);
  }

  /** Why the picture may be out of date. */
  get problem(): string | undefined {
    return this.informers.find((informer) => informer.problem)?.problem;
  }

  /** Calls back on every change, until the returned function is called. */
  onChange(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  node(name: string): Node | undefined {
    return this.nodeInformer.items.get(name);
  }

  nodes(): Iterable<Node> {
    return this.nodeInformer.items.values();
  }

  /** Changes whenever the Node or a pod on it does. */
  revisionOf(nodeName: string): number {
    return this.revisions.get(nodeName) ?? 0;
  }

  observeNode(node: Node): void {
    this.nodeInformer.observe(node);
  }

  /** By `namespace/name`. */
  pod(key: string): Pod | undefined {
    return this.podInformer.items.get(key);
  }

  pods(): Iterable<Pod> {
    return this.podInformer.items.values();
  }

  podsOn(nodeName: string): Pod[] {
    return this.podsByNode.get(nodeName);
  }

  /** By `workloadKey`. */
  podsOf(workload: string): Pod[] {
    return this.podsByWorkload.get(workload);
  }

  budgetsOf(pod: Pod): Budget[] {
    const namespace = pod.metadata.namespace ?? "";
    let keys = this.guarding.get(pod);
    if (!keys) {
      keys = this.budgetsByNamespace
        .get(namespace)
        .filter((budget) => guards(budget, pod))
        .map(keyOf);
      this.guarding.set(pod, keys);
    }
    return keys.map((key) => this.budgetsByNamespace.find(namespace, key)).filter((budget) => budget !== undefined);
  }

  /** Undefined when kube-system has no such Lease. */
  renewalsOf(lease: string): Renewals | undefined {
    return this.renewals.get(lease);
  }

  private noteRenewal(before: Lease | undefined, after: Lease | undefined): void {
    if (!after) {
      this.renewals.delete(before?.metadata.name ?? "");
      return;
    }
    const { holderIdentity: holder, renewTime } = after.spec;
    const known = this.renewals.get(after.metadata.name);
    // A list may show a renewal from long ago, so only those that a watch brings are counted.
    if (!known || known.holder !== holder || this.problem)
      this.renewals.set(after.metadata.name, { holder, seenAt: [] });
    else if (renewTime !== before?.spec.renewTime) {
      known.seenAt = [...known.seenAt.slice(-1), this.clock.now()];
      const paceMs = Date.parse(renewTime ?? "") - Date.parse(before?.spec.renewTime ?? "");
      known.paceMs = paceMs > 0 ? paceMs : undefined;
    }
  }

  private revise(nodeName: string | undefined): void {
    this.revisions.set(nodeName, (this.revisions.get(nodeName) ?? 0) + 1);
  }

  private announce(): void {
    for (const listener of this.listeners) listener();
  }
}
