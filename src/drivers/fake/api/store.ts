import { keyOf } from "../../../kube/objects.js";
import { Collection } from "../../../kube/paths.js";
import type * as Kube from "../../../kube/types.js";

export type Kind = keyof typeof Collection;

interface Shapes {
  nodes: Kube.Node;
  pods: Kube.Pod;
  services: Kube.Service;
  configMaps: Kube.ConfigMap;
  claims: Kube.VolumeClaim;
  volumes: Kube.PersistentVolume & { spec: { csi?: { driver: string } } };
  budgets: Kube.Budget;
  deployments: Kube.Workload;
  statefulSets: Kube.Workload;
  daemonSets: Kube.Workload;
  jobs: Kube.BatchJob;
  leases: Kube.Lease;
  csiNodes: Kube.CsiNode;
  attachments: Kube.VolumeAttachment;
  validatingWebhooks: Kube.WebhookConfiguration;
  mutatingWebhooks: Kube.WebhookConfiguration;
  longhornSettings: Kube.CustomResource & { value?: string };
}

export type Shape<K extends Kind> = K extends keyof Shapes ? Shapes[K] : Kube.CustomResource;
export type Tables = { [K in Kind]: Table<Shape<K>> };

export interface Change<T> {
  version: number;
  before?: T;
  after?: T;
}

const HISTORY = 2000;

/** One collection. Its objects are replaced and never changed, so they are handed out as they are. */
export class Table<T extends Kube.KubeObject> {
  readonly items = new Map<string, T>();
  readonly listeners = new Set<(change: Change<T>) => void>();
  private history: Change<T>[] = [];
  private forgottenUpTo = 0;

  constructor(private readonly store: Store) {}

  get(key: string): T | undefined {
    return this.items.get(key);
  }

  all(): T[] {
    return [...this.items.values()];
  }

  /** Creates or replaces, and returns the object as stored. */
  put(object: T): T {
    const key = keyOf(object);
    const before = this.items.get(key);
    const version = ++this.store.version;
    // Several times faster than a spread that adds fields, which tells with 150,000 pods.
    const metadata: Kube.Metadata = Object.assign({}, object.metadata, { resourceVersion: String(version) });
    metadata.uid ??= before?.metadata.uid ?? `00000000-0000-4000-8000-${version.toString(16).padStart(12, "0")}`;
    metadata.creationTimestamp ??= before?.metadata.creationTimestamp ?? this.store.timestamp();
    const after = { ...object, metadata };
    this.items.set(key, after);
    this.announce({ version, before, after });
    return after;
  }

  /** Takes an object from a saved world, as it was. */
  restore(after: T): void {
    this.items.set(keyOf(after), after);
    for (const listener of this.listeners) listener({ version: 0, after });
  }

  remove(key: string): void {
    const before = this.items.get(key);
    if (this.items.delete(key)) this.announce({ version: ++this.store.version, before });
  }

  /** Undefined when they are no longer all known. */
  changesSince(version: number): Change<T>[] | undefined {
    return version < this.forgottenUpTo ? undefined : this.history.filter((change) => change.version > version);
  }

  forgetHistory(): void {
    this.history = [];
    this.forgottenUpTo = this.store.version;
  }

  private announce(change: Change<T>): void {
    if (this.history.push(change) > 2 * HISTORY) {
      this.forgottenUpTo = this.history.splice(0, HISTORY).at(-1)?.version ?? 0;
    }
    for (const listener of this.listeners) listener(change);
  }
}

export const KINDS = Object.keys(Collection) as Kind[];

export class Store {
  version = 0;
  readonly tables = Object.fromEntries(KINDS.map((kind) => [kind, new Table(this)])) as unknown as Tables;

  constructor(readonly timestamp: () => string) {}

  table(kind: Kind): Table<Kube.KubeObject> {
    return this.tables[kind] as unknown as Table<Kube.KubeObject>;
  }

  forgetHistory(): void {
    for (const kind of KINDS) this.table(kind).forgetHistory();
  }
}
