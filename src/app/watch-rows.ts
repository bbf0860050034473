import { hasControlPlaneRole, isReady, isTerminating, keyOf, kubeletVersionOf } from "../kube/objects.js";
import type { Node, Pod } from "../kube/types.js";
import { cordonOwnerOf } from "../survey/status.js";

export interface NodeRow {
  name: string;
  role: "control-plane" | "worker";
  ready: boolean;
  cordonedBy?: "kuberoll" | "other";
  version?: string;
}

export interface PodRow {
  /** `namespace/name`. */
  name: string;
  node?: string;
  /** As kubectl's column: `Running`, `Terminating`, `CrashLoopBackOff`. */
  status: string;
  readyContainers: number;
  containers: number;
  restarts: number;
  healthy: boolean;
}

export function nodeRow(node: Node): NodeRow {
  return {
    name: node.metadata.name,
    role: hasControlPlaneRole(node) ? "control-plane" : "worker",
    ready: isReady(node),
    cordonedBy: cordonOwnerOf(node),
    version: kubeletVersionOf(node),
  };
}

export function podRow(pod: Pod): PodRow {
  const statuses = pod.status.containerStatuses ?? [];
  return {
    name: keyOf(pod),
    node: pod.spec.nodeName,
    status: podStatus(pod),
    readyContainers: statuses.filter((container) => container.ready).length,
    containers: pod.spec.containers.length,
    restarts: statuses.reduce((sum, container) => sum + (container.restartCount ?? 0), 0),
    healthy: !isTerminating(pod) && (isReady(pod) || pod.status.phase === "Succeeded"),
  };
}

function podStatus(pod: Pod): string {
  const { phase = "Pending", containerStatuses = [] } = pod.status;
  if (isTerminating(pod)) return "Terminating";
  if (phase === "Succeeded") return "Completed";
  const reason = containerStatuses.map(({ state }) => (state?.waiting ?? state?.terminated)?.reason).find(Boolean);
  if (reason && reason !== "Completed") return reason;
  return phase === "Running" && !isReady(pod) ? "NotReady" : phase;
}

export interface Tracked<Row> {
  row: Row;
  /** Absent if it has not changed since the watch began. */
  changedAt?: number;
}

/** Follows the part of some objects that is shown. Objects are replaced, never modified, so most need no comparing. */
export class RowTracker<Item extends Node | Pod, Row extends { name: string }> {
  rows: Tracked<Row>[] = [];
  private readonly known = new Map<Item, Tracked<Row>>();
  private hasBegun = false;

  constructor(private readonly rowOf: (item: Item) => Row) {}

  update(items: Iterable<Item>, now: number): { changed: Row[]; removed: string[] } {
    const present = new Set(items);
    const gone = new Map<string, Tracked<Row>>();
    for (const [item, tracked] of this.known) {
      if (present.delete(item)) continue;
      gone.set(tracked.row.name, tracked);
      this.known.delete(item);
    }
    const changed: Row[] = [];
    for (const item of present) {
      const row = this.rowOf(item);
      const before = gone.get(row.name);
      gone.delete(row.name);
      const isSame = before !== undefined && JSON.stringify(before.row) === JSON.stringify(row);
      this.known.set(item, isSame ? before : { row, changedAt: this.hasBegun ? now : undefined });
      if (!isSame) changed.push(row);
    }
    this.hasBegun = true;
    this.rows = [...this.known.values()];
    return { changed, removed: [...gone.keys()] };
  }
}
