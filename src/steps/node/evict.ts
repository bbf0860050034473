import { operatorOf } from "../../checks/drain-operators.js";
import { Eviction, type Leaver, UnevictableError } from "../../kube/drain/eviction.js";
import { type Hold, heldInPlace } from "../../kube/drain/holds.js";
import { type Judged, verdictOn } from "../../kube/drain/verdict.js";
import { isReplicated, isServing, keyOf, workloadKey, workloadOf } from "../../kube/objects.js";
import type { Budget, Pod } from "../../kube/types.js";
import { getOrSet, groupBy } from "../../util/collections.js";
import { formatDuration } from "../../util/duration.js";
import { plural } from "../../util/text.js";
import type { StepContext } from "../context.js";
import { awaitedLeader } from "../gates/leaders.js";
import { StepError, StuckError } from "../step-error.js";
import { LastReady } from "./last-ready.js";
import { StuckDrain, sentenceOf } from "./stuck.js";

const RANKS = { refusedNow: 0, mayStick: 1, other: 2 };

/** Its replacement, or its PodDisruptionBudget, may be waiting for other pods to move, as Longhorn's does. */
function mayFollowOthers(pod: Pod, budgets: readonly Budget[]): boolean {
  const owner = workloadOf(pod);
  if (pod.spec.affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.length) return true;
  return owner !== undefined && !isReplicated(owner) && !budgets.some((it) => operatorOf(it) === "CloudNativePG");
}

/** The pods that may stick go first, so that a node which is put off has lost few. */
function ranker({ cluster }: StepContext, group: readonly Judged[], lastReady: LastReady): (it: Judged) => number {
  const guardedBy = groupBy(group, ({ pod }) => cluster.budgetsOf(pod)[0]);
  return ({ pod, verdict }) => {
    const budgets = cluster.budgetsOf(pod);
    const [budget, second] = budgets;
    if (verdict.action === "delete" || mayFollowOthers(pod, budgets)) return RANKS.other;
    const allowed = budget ? (budget.status?.disruptionsAllowed ?? 0) : Infinity;
    if (second || allowed === 0) return RANKS.refusedNow;
    return allowed < (guardedBy.get(budget)?.length ?? 0) || lastReady.mayHold(pod) ? RANKS.mayStick : RANKS.other;
  };
}

/** Waits until the pods have gone, and evicts those that are not waited for. */
async function seeOff(
  context: StepContext,
  nodeName: string,
  leavers: readonly Leaver[],
  lastReady?: LastReady,
): Promise<void> {
  const { api, cluster, clock, survey, settings, hostName, emit, notice, run } = context;
  const displaced = getOrSet(run.drains.displaced, nodeName, (): Record<string, number> => ({}));
  function onEvicted(pod: Pod, wasDeleted: boolean): void {
    const ref = workloadOf(pod);
    const workload = ref && workloadKey(ref);
    if (workload && isServing(pod)) displaced[workload] = (displaced[workload] ?? 0) + 1;
    if (wasDeleted) notice("warning", `${keyOf(pod)} is deleted and not evicted, as asked.`);
    emit({ type: "pod-evicted", pod: keyOf(pod), workload, deleted: wasDeleted || undefined });
  }
  const eviction = new Eviction(leavers, {
    ...run.drains,
    api,
    cluster,
    clock,
    maxGraceSeconds: settings.maxGraceSeconds,
    mayEvict: () => awaitedLeader(cluster, survey, clock) === undefined,
    onEvicted,
  });
  const stuck = new StuckDrain(context, eviction);

  async function awaitedPods(): Promise<string | undefined> {
    eviction.update();
    const sick = eviction.hasPodsToEvict ? await run.drains.awaitedFinishedNode() : undefined;
    const awaited = sick ?? (eviction.hasPodsToEvict ? awaitedLeader(cluster, survey, clock) : undefined);
    if (awaited && eviction.stuckMs >= settings.drainTimeoutMs) {
      throw new StepError(`${hostName}: drain gave up after ${formatDuration(settings.drainTimeoutMs)}`, {
        details: [`Waiting for ${awaited}.`],
        fix: `Fix ${sick ? "that node" : "the control plane"}, then run the same command again.`,
      });
    }
    if (awaited) return awaited;
    if (eviction.hasPodsToEvict) await lastReady?.refresh();
    await eviction.evictDue();
    const holdups = eviction.holdups();
    if (!holdups[0]) return undefined;
    await stuck.review(holdups);
    return `${plural(eviction.size, "pod")} to leave: ${sentenceOf(holdups[0])}`;
  }

  try {
    await context.waitUntil(awaitedPods, { timeoutMs: Number.POSITIVE_INFINITY });
  } catch (error) {
    if (!(error instanceof UnevictableError)) throw error;
    throw new StuckError(`${hostName}: drain cannot finish`, {
      details: [error.message],
      fix: "Leave the pod one PodDisruptionBudget, then run the same command again.",
    });
  } finally {
    stuck.withdraw();
  }
}

/** For pods that are not evicted: until each has finished, turns out unable to start, or may go down with the node. */
export async function awaitInPlace(context: StepContext, nodeName: string, group: readonly Judged[]): Promise<void> {
  const { cluster, settings, run } = context;
  function holdOf({ pod, verdict }: Judged): Hold | undefined {
    const now = verdictOn(cluster.pod(keyOf(pod)) ?? pod, settings.drainRules, run.drains.around);
    return now.action === verdict.action ? heldInPlace(cluster, pod, verdict) : undefined;
  }
  const leavers = group.map((it): Leaver => ({ pod: it.pod, action: "wait", rank: 0, hold: () => holdOf(it) }));
  await seeOff(context, nodeName, leavers);
}

export async function evictAll(context: StepContext, nodeName: string, group: readonly Judged[]): Promise<void> {
  const { queued } = context.run.drains;
  const pods = group.map(({ pod }) => pod);
  const lastReady = new LastReady(context, group);
  for (const { metadata } of pods) queued.add(metadata.uid);
  try {
    await lastReady.refresh();
    const rankOf = ranker(context, group, lastReady);
    const leavers = group.map(
      (it): Leaver => ({
        pod: it.pod,
        action: it.verdict.action === "delete" ? "delete" : "evict",
        rank: rankOf(it),
        hold: () => lastReady.holdOf(it.pod),
      }),
    );
    await seeOff(context, nodeName, leavers, lastReady);
  } finally {
    for (const { metadata } of pods) queued.delete(metadata.uid);
  }
}
