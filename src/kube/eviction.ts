import type { Clock } from "../util/clock.js";
import { groupBy, mapLimited, type Queues } from "../util/collections.js";
import { SECOND } from "../util/duration.js";
import { type ApiClient, statusOf } from "./client.js";
import type { LiveCluster } from "./live-cluster.js";
import { isTerminating, keyOf } from "./objects.js";
import { Collection, objectPath } from "./paths.js";
import type { ApiResponse, Budget, Pod } from "./types.js";

const EVICTIONS_AT_ONCE = 10;
/** A refused pod is tried again as soon as its budget has room, and in any case this often. */
const RETRY_MS = 5 * SECOND;
const SOONEST_RETRY_MS = SECOND / 2;
const DEFAULT_GRACE_SECONDS = 30;
/** A longer gap between two looks was an outage or a sleeping laptop, and is not the pods' fault. */
const LONGEST_GAP_MS = 2 * RETRY_MS;

interface Leaver {
  pod: Pod;
  refusedAt?: number;
  refusal?: string;
  /** When its grace period ends, once its eviction has been granted. */
  dueAt?: number;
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
  onEvicted(pod: Pod): void;
}

/** No retry can get this pod out. */
export class UnevictableError extends Error {}

class WithdrawnError extends Error {}

function describeBudget(budget: Budget): string {
  const { desiredHealthy = 0, currentHealthy = 0 } = budget.status ?? {};
  return `PodDisruptionBudget ${keyOf(budget)} needs ${desiredHealthy} healthy ${desiredHealthy === 1 ? "pod" : "pods"} and has ${currentHealthy}`;
}

/** Evicts a set of pods side by side, and keeps track of which are still there and why. */
export class Eviction {
  private leavers: Leaver[];
  private updatedAt: number;
  /** The time spent with no pod inside its own grace period: what counts against the drain's timeout. */
  stuckMs = 0;

  constructor(
    pods: readonly Pod[],
    private readonly options: EvictionOptions,
  ) {
    this.updatedAt = options.clock.now();
    this.leavers = pods.map((pod) => ({ pod, dueAt: isTerminating(pod) ? this.dueTime(pod) : undefined }));
  }

  get isDone(): boolean {
    return this.leavers.length === 0;
  }

  get hasPodsToEvict(): boolean {
    return this.leavers.some(({ dueAt }) => dueAt === undefined);
  }

  /** Drops the pods that have gone, and counts the time. A StatefulSet reuses names, so UIDs are compared. */
  update(): void {
    const { cluster, clock } = this.options;
    const now = clock.now();
    if (!this.leavers.some(({ dueAt }) => dueAt !== undefined && dueAt > this.updatedAt))
      this.stuckMs += Math.min(now - this.updatedAt, LONGEST_GAP_MS);
    this.updatedAt = now;
    this.leavers = this.leavers.filter(({ pod, dueAt, refusedAt }) => {
      const isUntried = dueAt === undefined && refusedAt === undefined;
      return isUntried || cluster.pod(keyOf(pod))?.metadata.uid === pod.metadata.uid;
    });
  }

  /** Requests that write to one budget at once conflict, and the API server holds each loser for half a second. */
  async evictDue(): Promise<void> {
    const { cluster, budgetQueues } = this.options;
    const byBudget = groupBy(
      this.leavers.filter((leaver) => this.isDue(leaver)),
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
  }

  /** For each pod that is left, why: those that are held come first. */
  reasons(): string[] {
    const { cluster, clock } = this.options;
    const held = this.leavers
      .filter(({ dueAt }) => dueAt === undefined)
      .map(({ pod, refusal }) => {
        const budget = cluster.budgetsOf(pod).find(({ status }) => !status || status.disruptionsAllowed < 1);
        return `${keyOf(pod)} cannot be evicted: ${budget ? describeBudget(budget) : (refusal ?? "not tried yet")}`;
      });
    const stopping = this.leavers.flatMap(({ pod, dueAt }) => {
      if (dueAt === undefined) return [];
      const finalizers = cluster.pod(keyOf(pod))?.metadata.finalizers?.join(", ");
      return clock.now() <= dueAt
        ? `${keyOf(pod)} is stopping`
        : `${keyOf(pod)} is still terminating after its grace period${finalizers ? ` (finalizers: ${finalizers})` : ""}`;
    });
    return [...held, ...stopping];
  }

  private isDue({ pod, dueAt, refusedAt }: Leaver): boolean {
    if (dueAt !== undefined) return false;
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

  private request(pod: Pod): Promise<ApiResponse> {
    const { name, namespace, uid } = pod.metadata;
    const deleteOptions = { preconditions: { uid }, gracePeriodSeconds: this.shortenedGrace(pod) };
    const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name, namespace }, deleteOptions };
    const path = `${objectPath(Collection.pods, pod.metadata)}/eviction`;
    return this.options.api.send({ method: "POST", path, body }, () => {
      if (!this.options.mayEvict()) throw new WithdrawnError();
    });
  }

  private async evict(leaver: Leaver): Promise<void> {
    const { pod } = leaver;
    const response = await this.request(pod);
    const message = statusOf(response).message ?? `status ${response.status}`;
    const current = this.options.cluster.pod(keyOf(pod));
    if (response.status < 300) this.options.onEvicted(pod);
    if (response.status < 300 || response.status === 404 || (current && isTerminating(current))) {
      leaver.dueAt = this.dueTime(pod);
    } else if (response.status === 500 && /more than one PodDisruptionBudget/i.test(message)) {
      const names = this.options.cluster.budgetsOf(pod).map(keyOf).join(" and ");
      throw new UnevictableError(
        `${keyOf(pod)} cannot be evicted: more than one PodDisruptionBudget selects it (${names}).`,
      );
    } else {
      leaver.refusedAt = this.options.clock.now();
      leaver.refusal = message;
    }
  }
}
