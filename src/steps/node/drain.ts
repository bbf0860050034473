import { tolerates, UNSCHEDULABLE_TAINT } from "../../checks/forecast/fit.js";
import { consentNeeded } from "../../kube/consent.js";
import { Eviction, UnevictableError } from "../../kube/eviction.js";
import { isServing, isTerminating, keyOf, leavesInDrain, workloadKey, workloadOf } from "../../kube/objects.js";
import { Collection } from "../../kube/paths.js";
import { slimPod } from "../../kube/slim.js";
import type { Pod } from "../../kube/types.js";
import { formatDuration } from "../../util/duration.js";
import type { StepContext } from "../context.js";
import { requireMember } from "../context.js";
import { awaitedLeader } from "../gates/leaders.js";
import { workloadsToAwait } from "../gates/workloads.js";
import { defineStep } from "../step.js";
import { StepError, StuckError } from "../step-error.js";
import { ensureCordoned } from "./cordon.js";
import { awaitDetach } from "./detach.js";
import { scaleUpGuardedSingles, undoScaleUps } from "./scale-up.js";
import { EVICTED, hasOtherNodes, type NoArgs, noArgs } from "./shared.js";

type Context = StepContext<NoArgs>;

/** The scheduler may bind a pod just as the cordon lands, so the node is looked at again once it seems empty. */
const MOST_PASSES = 3;

/** A pod that tolerates the cordon may come straight back, and is not chased. */
export function heedsCordon(pod: Pod): boolean {
  return !tolerates(pod, { key: UNSCHEDULABLE_TAINT, effect: "NoSchedule" });
}

async function podsToMove({ api }: Context, nodeName: string): Promise<Pod[]> {
  const selector = encodeURIComponent(`spec.nodeName=${nodeName}`);
  return (await api.list<Pod>(`${Collection.pods}?fieldSelector=${selector}`, slimPod)).items.filter(leavesInDrain);
}

function requireConsent({ run, hostName }: Context, pods: readonly Pod[]): void {
  const lacking = new Set(
    pods
      .flatMap(consentNeeded)
      .filter((consent) => !run.acceptance.covers({ ...consent, hosts: [hostName] }))
      .map(({ id, subject }) => `${id}:${subject}`),
  );
  if (lacking.size === 0) return;
  throw new StepError(`${hostName}: draining it would lose pods or data that the plan did not know of`, {
    details: [...lacking].map((entry) => `${entry} has not been accepted.`),
    fix: `Move those pods yourself, or run the same command with ${[...lacking].map((entry) => `--accept ${entry}`).join(" ")}.`,
  });
}

async function recordWorkloads({ cluster, journal }: Context, pods: readonly Pod[]): Promise<void> {
  const known = journal.get(EVICTED) ?? {};
  const found = workloadsToAwait(cluster, pods);
  if (Object.keys(found).some((key) => !known[key])) await journal.set(EVICTED, { ...found, ...known });
}

function wayOut(reason: string | undefined): string {
  return reason?.includes("PodDisruptionBudget")
    ? "Add a replica or relax the budget"
    : "Find out what holds the pod, or raise --drain-timeout";
}

async function evictAll(context: Context, nodeName: string, pods: readonly Pod[]): Promise<void> {
  const { api, cluster, clock, survey, settings, hostName, emit, run } = context;
  const displaced = run.drains.displaced.get(nodeName) ?? {};
  run.drains.displaced.set(nodeName, displaced);
  function onEvicted(pod: Pod): void {
    const ref = workloadOf(pod);
    const workload = ref && workloadKey(ref);
    if (workload && isServing(pod)) displaced[workload] = (displaced[workload] ?? 0) + 1;
    emit({ type: "pod-evicted", pod: keyOf(pod), workload });
  }
  const mayEvict = (): boolean => awaitedLeader(cluster, survey, clock) === undefined;
  const eviction = new Eviction(pods, {
    api,
    cluster,
    clock,
    budgetQueues: run.drains.budgetQueues,
    maxGraceSeconds: settings.maxGraceSeconds,
    mayEvict,
    onEvicted,
  });

  await context.waitUntil(
    async () => {
      eviction.update();
      const sick = eviction.hasPodsToEvict ? await run.drains.awaitedFinishedNode() : undefined;
      const awaited = sick ?? (eviction.hasPodsToEvict ? awaitedLeader(cluster, survey, clock) : undefined);
      if (!awaited) await eviction.evictDue();
      if (eviction.isDone) return undefined;
      const reasons = awaited ? [`Waiting for ${awaited}`] : eviction.reasons();
      if (eviction.stuckMs >= settings.drainTimeoutMs) {
        throw new StuckError(`${hostName}: drain gave up after ${formatDuration(settings.drainTimeoutMs)}`, {
          details: reasons.slice(0, 10).map((reason) => `${reason}.`),
          fix: `${sick ? "Fix that node" : wayOut(reasons[0])}, then run the same command again.`,
        });
      }
      return awaited ?? `${reasons.length === 1 ? "1 pod" : `${reasons.length} pods`} to leave: ${reasons[0]}`;
    },
    { timeoutMs: Number.POSITIVE_INFINITY },
  );
}

async function emptyNode(context: Context, nodeName: string): Promise<Pod[]> {
  const moved: Pod[] = [];
  for (let pass = 1; pass <= MOST_PASSES; pass++) {
    const isWanted = (pod: Pod): boolean => pass === 1 || isTerminating(pod) || heedsCordon(pod);
    if (!context.cluster.node(nodeName)?.spec.unschedulable) await ensureCordoned(context);
    const pods = (await podsToMove(context, nodeName)).filter(isWanted);
    if (pods.length === 0) break;
    requireConsent(context, pods);
    await recordWorkloads(context, pods);
    await scaleUpGuardedSingles(context, nodeName, pods);
    await evictAll(context, nodeName, pods).catch((error: unknown) => {
      if (!(error instanceof UnevictableError)) throw error;
      throw new StepError(`${context.hostName}: drain cannot finish`, {
        details: [error.message],
        fix: "Leave the pod one budget, then run the same command again.",
      });
    });
    moved.push(...pods);
  }
  return moved;
}

export const drain = defineStep<NoArgs>({
  name: "drain",
  summary: "Drain",
  phase: "eviction",
  args: noArgs,
  role: "support",
  effect: "drains",
  appliesTo: (context) => hasOtherNodes(context) && context.settings.drain,
  typicalSeconds: ({ member }) => (member?.isControlPlane ? 5 : 15),
  async apply(context) {
    const { nodeName } = requireMember(context);
    const moved = await emptyNode(context, nodeName);
    await undoScaleUps(context, nodeName);
    await awaitDetach(context, nodeName, moved);
    return { changed: moved.length > 0 };
  },
  cleanUp: undoScaleUps,
});
