import { heldInPlace } from "../../kube/drain/holds.js";
import { isMoved, type Judged, verdictOn } from "../../kube/drain/verdict.js";
import { heedsCordon } from "../../kube/fit.js";
import { isSilent, isTerminating, leavesInDrain } from "../../kube/objects.js";
import { Collection } from "../../kube/paths.js";
import { slimPod } from "../../kube/slim.js";
import type { Pod } from "../../kube/types.js";
import { mapLimited } from "../../util/collections.js";
import { SECOND } from "../../util/duration.js";
import { requireMember, type StepContext } from "../context.js";
import { defineStep } from "../step.js";
import { StuckError } from "../step-error.js";
import { letTimePass, waitAtMost } from "../waiting.js";
import { ensureCordoned } from "./cordon.js";
import { awaitDetach } from "./detach.js";
import { awaitInPlace, evictAll } from "./evict.js";
import { leaveLoadBalancers } from "./load-balancers.js";
import { scaleUpSingles, undoScaleUps } from "./scale-up.js";
import { hasOtherNodes, type NoArgs, noArgs } from "./shared.js";
import { keepsComingBack } from "./stuck.js";
import { recordWorkloads } from "./wait-for-workloads.js";

type Context = StepContext<NoArgs>;

/** The scheduler may bind a pod just as the cordon lands, but one that names its node comes back for ever. */
const MOST_PASSES = 3;
const RETURN_MS = 3 * SECOND;
const SILENCE_MS = 30 * SECOND;
const READS_AT_ONCE = 10;

async function judgePods({ api, settings, run }: Context, nodeName: string): Promise<Judged[]> {
  const { around } = run.drains;
  const selector = encodeURIComponent(`spec.nodeName=${nodeName}`);
  const { items } = await api.list<Pod>(`${Collection.pods}?fieldSelector=${selector}`, slimPod);
  const pods = items.filter(leavesInDrain);
  await mapLimited(pods, READS_AT_ONCE, (pod) => around.learnOf(api, pod));
  return pods
    .map((pod) => ({ pod, verdict: verdictOn(pod, settings.drainRules, around) }))
    .filter(({ verdict }) => verdict.action !== "skip");
}

function requireConsent({ run, hostName }: Context, judged: readonly Judged[]): void {
  const lacking = judged
    .flatMap(({ verdict }) => verdict.hazards)
    .filter((hazard) => !run.acceptance.covers({ ...hazard, hosts: [hostName] }));
  if (lacking.length === 0) return;
  const flags = new Set(lacking.map(({ id, subject }) => `--accept ${id}:${subject}`));
  throw new StuckError(`${hostName}: draining it would lose pods or data, and that has not been accepted`, {
    details: [...new Set(lacking.map(({ subject, reason }) => `${subject} ${reason}.`))],
    fix: `Move those pods yourself, or run the same command with ${[...flags].join(" ")}.`,
  });
}

/** Pods go by their order, and of one order those that are waited for go first. */
function stageOf({ verdict }: Judged): number {
  return verdict.order + (isMoved(verdict) ? 0.5 : 0);
}

/** Returns the pods that have left. One that tolerates the cordon and comes back is not chased. */
async function emptyNode(context: Context, nodeName: string): Promise<Pod[]> {
  const left: Pod[] = [];
  const passes = new Map<number, number>();
  let original: Set<string | undefined> | undefined;
  for (;;) {
    if (!context.cluster.node(nodeName)?.spec.unschedulable) await ensureCordoned(context);
    const judged = await judgePods(context, nodeName);
    original ??= new Set(judged.map(({ pod }) => pod.metadata.uid));
    const due = judged
      .filter(({ pod }) => original?.has(pod.metadata.uid) || isTerminating(pod) || heedsCordon(pod))
      .filter((it) => (passes.get(stageOf(it)) ?? 0) < MOST_PASSES);
    if (due.length === 0) return left;
    requireConsent(context, due);

    const stage = Math.min(...due.map(stageOf));
    const group = due.filter((it) => stageOf(it) === stage);
    const pods = group.map(({ pod }) => pod);
    passes.set(stage, (passes.get(stage) ?? 0) + 1);
    if (group.some(({ verdict }) => isMoved(verdict))) {
      await recordWorkloads(context, pods);
      await scaleUpSingles(context, nodeName, pods);
      await evictAll(context, nodeName, group);
    } else {
      await awaitInPlace(context, nodeName, group);
    }
    left.push(...pods);
  }
}

/** Pods that tolerate the cordon, or name their node, may be followed by others a moment after they have left. */
async function awaitReturned(context: Context, nodeName: string, left: readonly Pod[]): Promise<void> {
  const { cluster, run } = context;
  const staysAway = (pod: Pod): boolean =>
    heedsCordon(pod) && !run.drains.around.workloadOf(pod)?.spec.template.spec.nodeName;
  if ([...left, ...cluster.podsOn(nodeName).filter(leavesInDrain)].every(staysAway)) return;
  for (let pass = 0; ; pass++) {
    await letTimePass(context, RETURN_MS, "pods that may come back despite the cordon");
    const held = (await judgePods(context, nodeName)).filter((it) => heldInPlace(cluster, it.pod, it.verdict));
    if (held.length === 0) return;
    if (pass === MOST_PASSES)
      throw keepsComingBack(
        context.hostName,
        held.map(({ pod }) => pod),
      );
    await awaitInPlace(context, nodeName, held);
  }
}

/** A Node also reads so for a moment after its kubelet has lost its API server. */
async function staysSilent(context: Context, nodeName: string): Promise<boolean> {
  const awaited = (): string | undefined =>
    isSilent(context.cluster.node(nodeName)) ? "its kubelet to report" : undefined;
  return awaited() !== undefined && (await waitAtMost(context, awaited, SILENCE_MS)) !== undefined;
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
    if (context.survey.goesBack && (await staysSilent(context, nodeName))) {
      context.notice("warning", "Its kubelet is down, so no pod can leave. The earlier kubelet takes them over.");
      return { changed: false };
    }
    const moved = await emptyNode(context, nodeName);
    await awaitReturned(context, nodeName, moved);
    await undoScaleUps(context, nodeName);
    await leaveLoadBalancers(context, nodeName);
    await awaitDetach(context, nodeName, moved);
    return { changed: moved.length > 0 };
  },
  cleanUp: undoScaleUps,
});
