import type { Clock } from "../../util/clock.js";
import { groupBy, mapLimited, type Queues } from "../../util/collections.js";
import { SECOND } from "../../util/duration.js";
import { type ApiClient, refusal, statusOf } from "../client.js";
import type { LiveCluster } from "../live-cluster.js";
import { hasFinished, isTerminating, keyOf } from "../objects.js";
import { Collection, objectPath } from "../paths.js";
import type { ApiRequest, ApiResponse, Pod } from "../types.js";
import { type Hold, heldByBudget } from "./holds.js";
import type { DrainAction } from "./rules.js";

const EVICTIONS_AT_ONCE = 10;
/** A refused pod is tried again as soon as its budget has room, and in any case this often. */
const RETRY_MS = 5 * SECOND;
const SOONEST_RETRY_MS = SECOND / 2;
export const DEFAULT_GRACE_SECONDS = 30;
const FIND_OUT =
  "Find out what holds the pod, raise --drain-timeout, or give it `action: skip` in kuberoll_drain_rules";
/** A longer gap between two looks was an outage or a sleeping laptop, and is not the pods' fault. */
const LONGEST_GAP_MS = 2 * RETRY_MS;

export interface Leaver {
  pod: Pod;
  /** With `wait` nothing is asked of the pod: it counts as gone once it has finished, or has no hold. */
  action: Exclude<DrainAction, "skip">;
  /** No pod is asked until all of a lower rank have been let go. */
  rank: number;
  /** Asked again just before each request. */
  hold(): Hold | undefined;
}

interface Tracked extends Leaver {
  refusedAt?: number;
  refusal?: string;
  /** When its grace period ends, once its eviction has been granted. */
  dueAt?: number;
}

export interface Holdup extends Hold, Pick<Leaver, "pod" | "action"> {
  isTerminating: boolean;
}

export interface EvictionOptions {
  api: ApiClient;
  cluster: LiveCluster;
  clock: Clock;
  /** Shared by all drains that may overlap. */
  budgetQueues: Queues;
  maxGraceSeconds?: number;
  /** Asked just before each request, since one that waited out an outage would arrive before the controllers. */
  mayEvict(): boolean;
  /** By UID, the pods whose eviction has been sent and not refused. Shared, since a watch tells of it only later. */
  evicting: Set<string | undefined>;
  onEvicted(pod: Pod, wasDeleted: boolean): void;
}

/** No retry can get this pod out. */
export class UnevictableError extends Error {}

class WithdrawnError extends Error {}

/** Evicts a set of pods side by side, or waits for them, and keeps track of which are still there and why. */
export class Eviction {
  private leavers: Tracked[];
  private updatedAt: number;
  /** The time spent with no pod inside its own grace period: what counts against the drain's timeout. */
  stuckMs = 0;

  constructor(
    leavers: readonly Leaver[],
    private readonly options: EvictionOptions,
  ) {
    this.updatedAt = options.clock.now();
    this.leavers = leavers.map((it) => ({ ...it, dueAt: isTerminating(it.pod) ? this.dueTime(it.pod) : undefined }));
  }

  get size(): number {
    return this.leavers.length;
  }

  get hasPodsToEvict(): boolean {
    return this.leavers.some(({ dueAt, action }) => dueAt === undefined && action !== "wait");
  }

  /** Drops the pods that have gone, and counts the time. A StatefulSet reuses names, so UIDs are compared. */
  update(): void {
    const { cluster, clock } = this.options;
    const now = clock.now();
    if (!this.leavers.some(({ dueAt }) => dueAt !== undefined && dueAt > this.updatedAt))
      this.stuckMs += Math.min(now - this.updatedAt, LONGEST_GAP_MS);
    this.updatedAt = now;
    this.leavers = this.leavers.filter(({ pod, action, hold, dueAt, refusedAt }) => {
      const current = cluster.pod(keyOf(pod));
      const isThere = current !== undefined && current.metadata.uid === pod.metadata.uid;
      if (action === "wait" && dueAt === undefined) return isThere && !hasFinished(current) && hold() !== undefined;
      return isThere || (dueAt === undefined && refusedAt === undefined);
    });
  }

  /** Requests that write to one budget at once conflict, and the API server holds each loser for half a second. */
  async evictDue(): Promise<void> {
    const rank = this.next()[0]?.rank;
    const { cluster, budgetQueues } = this.options;
    const byBudget = groupBy(
      this.next().filter((leaver) => this.isDue(leaver)),
      (leaver) => cluster.budgetsOf(leaver.pod).map(keyOf)[0] ?? leaver,
    );
    const errors = await mapLimited([...byBudget], EVICTIONS_AT_ONCE, ([budget, leavers]) => {
      const evictEach = async (): Promise<void> => {
        for (const leaver of leavers) await this.evict(leaver);
      };
      return (typeof budget === "string" ? budgetQueues.add(budget, evictEach) : evictEach()).then(
        () => [],
        (error: unknown) => (error instanceof WithdrawnError ? [] : [error]),
      );
    });
    const [error] = errors.flat();
    if (error) throw error;
    if (this.next()[0]?.rank !== rank) await this.evictDue();
  }

  /** The pods that the others wait for come first, and those that are merely stopping last. */
  holdups(): Holdup[] {
    const { cluster, clock } = this.options;
    const held = this.next().map(({ pod, action, hold, refusal }) => {
      const budget = cluster.budgetsOf(pod).find(({ status }) => !status || status.disruptionsAllowed < 1);
      const refused = { reason: `cannot be evicted: ${refusal ?? "not tried yet"}`, fix: FIND_OUT };
      return { pod, action, isTerminating: false, ...(hold() ?? (budget ? heldByBudget(budget) : refused)) };
    });
    const stopping = this.leavers.flatMap(({ pod, action, dueAt }) => {
      if (dueAt === undefined) return [];
      const finalizers = cluster.pod(keyOf(pod))?.metadata.finalizers?.join(", ");
      const overdue = `is still terminating after its grace period${finalizers ? ` (finalizers: ${finalizers})` : ""}`;
      return {
        pod,
        action,
        isTerminating: true,
        reason: clock.now() <= dueAt ? "is stopping" : overdue,
        fix: FIND_OUT,
      };
    });
    return [...held, ...stopping];
  }

  /** Past its PodDisruptionBudget, but with its grace period. */
  async delete(pod: Pod, despiteHold: boolean): Promise<void> {
    const { api, evicting, onEvicted } = this.options;
    const leaver = this.leavers.find((it) => it.pod === pod && it.dueAt === undefined);
    if (!leaver || (leaver.hold() && !despiteHold)) return;
    const path = objectPath(Collection.pods, pod.metadata);
    const request: ApiRequest = { method: "DELETE", path, body: this.deleteOptions(pod) };
    evicting.add(pod.metadata.uid);
    const response = await api.send(request);
    if (response.status < 300) onEvicted(pod, true);
    else if (response.status !== 404 && response.status !== 409) throw refusal(request, response);
    leaver.dueAt = this.dueTime(pod);
  }

  /** The lowest rank that still has pods to let go. */
  private next(): Tracked[] {
    const staying = this.leavers.filter(({ dueAt }) => dueAt === undefined);
    const lowest = Math.min(...staying.map(({ rank }) => rank));
    return staying.filter(({ rank }) => rank === lowest);
  }

  private isDue({ pod, action, hold, refusedAt }: Tracked): boolean {
    if (action === "wait" || hold()) return false;
    if (refusedAt === undefined) return true;
    const since = this.options.clock.now() - refusedAt;
    const budgets = this.options.cluster.budgetsOf(pod);
    const hasRoom = budgets.length > 0 && budgets.every(({ status }) => (status?.disruptionsAllowed ?? 0) > 0);
    return since >= (hasRoom ? SOONEST_RETRY_MS : RETRY_MS);
  }

  /** Undefined leaves the pod its own. */
  private shortenedGrace(pod: Pod): number | undefined {
    const { maxGraceSeconds } = this.options;
    const own = pod.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
    // Zero would remove the pod from the API while its containers still run.
    return maxGraceSeconds !== undefined && maxGraceSeconds < own ? Math.max(1, maxGraceSeconds) : undefined;
  }

  private dueTime(pod: Pod): number {
    const seconds =
      pod.metadata.deletionGracePeriodSeconds ??
      this.shortenedGrace(pod) ??
      pod.spec.terminationGracePeriodSeconds ??
      DEFAULT_GRACE_SECONDS;
    return this.options.clock.now() + seconds * SECOND;
  }

  private deleteOptions(pod: Pod): object {
    return { preconditions: { uid: pod.metadata.uid }, gracePeriodSeconds: this.shortenedGrace(pod) };
  }

  private request({ pod, hold }: Tracked): Promise<ApiResponse> {
    const { api, evicting, mayEvict } = this.options;
    const { name, namespace, uid } = pod.metadata;
    const deleteOptions = this.deleteOptions(pod);
    const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name, namespace }, deleteOptions };
    const path = `${objectPath(Collection.pods, pod.metadata)}/eviction`;
    return api.send({ method: "POST", path, body }, () => {
      if (!mayEvict() || hold()) throw new WithdrawnError();
      evicting.add(uid);
    });
  }

  private async evict(leaver: Tracked): Promise<void> {
    const { pod } = leaver;
    const response = await this.request(leaver);
    const message = statusOf(response).message ?? `status ${response.status}`;
    const current = this.options.cluster.pod(keyOf(pod));
    if (response.status < 300) this.options.onEvicted(pod, false);
    if (response.status < 300 || response.status === 404 || (current && isTerminating(current))) {
      leaver.dueAt = this.dueTime(pod);
      return;
    }
    this.options.evicting.delete(pod.metadata.uid);
    if (response.status === 500 && /more than one PodDisruptionBudget/i.test(message) && leaver.action !== "delete") {
      const names = this.options.cluster.budgetsOf(pod).map(keyOf).join(" and ");
      throw new UnevictableError(
        `${keyOf(pod)} cannot be evicted: more than one PodDisruptionBudget selects it (${names}).`,
      );
    }
    leaver.refusedAt = this.options.clock.now();
    leaver.refusal = message;
  }
}
