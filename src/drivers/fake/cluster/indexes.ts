import {
  hasFinished,
  isServing,
  isTerminating,
  keyOf,
  selects,
  workloadKey,
  workloadOf,
} from "../../../kube/objects.js";
import type { Budget, LabelSelector, Pod } from "../../../kube/types.js";
import { getOrSet } from "../../../util/collections.js";
import type { Tables } from "../api/store.js";

const NOTHING: ReadonlySet<string> = new Set();

class Groups {
  private readonly groups = new Map<string, Set<string>>();

  get(group: string): ReadonlySet<string> {
    return this.groups.get(group) ?? NOTHING;
  }

  set(group: string, key: string, isMember: boolean): void {
    const members = this.groups.get(group);
    if (!isMember) {
      if (members?.delete(key) && members.size === 0) this.groups.delete(group);
    } else if (members) members.add(key);
    else this.groups.set(group, new Set([key]));
  }
}

/** A selector is filed under one label that every pod it selects must have, or under its namespace alone. */
function anchorOf(namespace: string | undefined, selector: LabelSelector | null | undefined): string {
  const [label] = Object.entries(selector?.matchLabels ?? {});
  const only = selector?.matchExpressions?.find(({ operator, values }) => operator === "In" && values?.length === 1);
  if (label) return `${namespace} ${label[0]}=${label[1]}`;
  return only ? `${namespace} ${only.key}=${only.values?.[0]}` : `${namespace}`;
}

function anchorsOf({ metadata: { namespace, labels = {} } }: Pod): string[] {
  const anchors = [`${namespace}`];
  for (const key in labels) anchors.push(`${namespace} ${key}=${labels[key]}`);
  return anchors;
}

export function ownerKey(pod: Pod): string {
  const workload = workloadOf(pod);
  return workload ? workloadKey(workload) : `Pod ${keyOf(pod)}`;
}

export function revisionOf({ metadata: { labels } }: Pod): string {
  return labels?.["pod-template-hash"] ?? labels?.["controller-revision-hash"] ?? "";
}

/** The keys of one workload's pods. `live` ones are neither terminating nor finished. */
export class Family {
  readonly all = new Set<string>();
  readonly live = new Set<string>();
  readonly ready = new Set<string>();
  readonly liveByRevision = new Map<string, Set<string>>();

  update(key: string, before: Pod | undefined, after: Pod | undefined): void {
    const isLive = after !== undefined && !isTerminating(after) && !hasFinished(after);
    include(this.all, key, after !== undefined);
    include(this.live, key, isLive);
    include(this.ready, key, isLive && isServing(after));
    if (before) this.liveByRevision.get(revisionOf(before))?.delete(key);
    if (!isLive) return;
    const revision = revisionOf(after);
    this.liveByRevision.set(revision, (this.liveByRevision.get(revision) ?? new Set<string>()).add(key));
  }
}

export function include<T>(set: Set<T>, item: T, isMember: boolean): void {
  if (isMember) set.add(item);
  else set.delete(item);
}

/** Finds pods and budgets without scanning. Derived from the store, and so never saved. */
export class Indexes {
  private readonly byNode = new Groups();
  private readonly byAnchor = new Groups();
  private readonly budgetsByAnchor = new Groups();
  private readonly repellersByAnchor = new Groups();
  private readonly families = new Map<string, Family>();

  constructor(private readonly tables: Tables) {
    tables.pods.listeners.add(({ before, after }) => this.fileChange(before, after));
    tables.budgets.listeners.add(({ before, after }) => {
      if (before) this.fileBudget(before, false);
      if (after) this.fileBudget(after, true);
    });
  }

  podsOn(nodeName: string): Pod[] {
    return this.pods(this.byNode.get(nodeName));
  }

  podsMatching(namespace: string | undefined, selector: LabelSelector | null | undefined): Pod[] {
    const candidates = this.pods(this.byAnchor.get(anchorOf(namespace, selector)));
    return candidates.filter((pod) => selects(selector, pod.metadata.labels));
  }

  family(owner: string): Family {
    return getOrSet(this.families, owner, () => new Family());
  }

  budgetsOf(pod: Pod): Budget[] {
    const budgets: Budget[] = [];
    for (const anchor of anchorsOf(pod)) {
      for (const key of this.budgetsByAnchor.get(anchor)) {
        const budget = this.tables.budgets.get(key);
        if (budget && selects(budget.spec.selector, pod.metadata.labels)) budgets.push(budget);
      }
    }
    return budgets;
  }

  /** The pods whose required anti-affinity may select this one. */
  mayRepel(pod: Pod): Pod[] {
    return anchorsOf(pod).flatMap((anchor) => this.pods(this.repellersByAnchor.get(anchor)));
  }

  pods(keys: Iterable<string>): Pod[] {
    const pods: Pod[] = [];
    for (const key of keys) pods.push(this.tables.pods.get(key) as Pod);
    return pods;
  }

  private fileBudget(budget: Budget, isPresent: boolean): void {
    this.budgetsByAnchor.set(anchorOf(budget.metadata.namespace, budget.spec.selector), keyOf(budget), isPresent);
  }

  private fileChange(before: Pod | undefined, after: Pod | undefined): void {
    const pod = (after ?? before) as Pod;
    const key = keyOf(pod);
    if (before?.spec.nodeName !== after?.spec.nodeName) {
      if (before?.spec.nodeName) this.byNode.set(before.spec.nodeName, key, false);
      if (after?.spec.nodeName) this.byNode.set(after.spec.nodeName, key, true);
    }
    if (!before || !after || before.metadata.labels !== after.metadata.labels) {
      if (before) this.fileLabels(before, key, false);
      if (after) this.fileLabels(after, key, true);
    }
    this.family(ownerKey(pod)).update(key, before, after);
  }

  private fileLabels(pod: Pod, key: string, isPresent: boolean): void {
    for (const anchor of anchorsOf(pod)) this.byAnchor.set(anchor, key, isPresent);
    for (const term of pod.spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []) {
      for (const namespace of term.namespaces ?? [pod.metadata.namespace]) {
        this.repellersByAnchor.set(anchorOf(namespace, term.labelSelector), key, isPresent);
      }
    }
  }
}
