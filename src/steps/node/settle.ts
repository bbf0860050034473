import type { NodeBaseline } from "../../kube/node-health.js";
import { awaitedNode, NO_BASELINE } from "../../kube/node-health.js";
import { configHash, kubeletVersionOf } from "../../kube/objects.js";
import { BASELINE } from "../../survey/journal-entries.js";
import { MINUTE, SECOND } from "../../util/duration.js";
import { attempt } from "../../util/reading.js";
import { minorOf } from "../../util/version.js";
import type { StepContext } from "../context.js";
import { requireMember } from "../context.js";
import { explained } from "../evidence.js";
import { awaitedApiServer, awaitedEtcd, endpointAnswers } from "../gates/control-plane.js";
import { awaitedCsiDrivers, nodeHealth } from "../gates/node-health.js";
import { awaitedStaticPods, containersOf } from "../gates/static-pods.js";
import { defineStep } from "../step.js";
import type { Condition } from "../waiting.js";
import { steadily } from "../waiting.js";
import { withResyncs } from "./resync.js";
import { type NoArgs, noArgs } from "./shared.js";

/** How long a kubelet of another minor is given to replace the static pods, should it turn out not to. */
const REPLACEMENT_MS = MINUTE;
/** A kubelet reports Ready before it has looked at its pods, so their readiness counts only once it has lasted. */
export const STEADY_MS = 3 * SECOND;
const STEADY_WITH_RESTARTS_MS = 12 * SECOND;
/** The container hash changed in this minor, so its kubelet restarts every container. */
const RESTARTS_EVERYTHING = 31;

export function baselineOf({ journal }: StepContext): NodeBaseline {
  return journal.get(BASELINE) ?? NO_BASELINE;
}

/** The static pods' UIDs hash the kubelet's own Pod type, so a new minor replaces them, some time after it reads Ready. */
function staticPodsReplaced(context: StepContext, before: NodeBaseline["staticPods"]): Condition {
  const { cluster, clock, run } = context;
  const member = requireMember(context);
  const began = clock.now();
  return async () => {
    const unchanged = Object.entries(before).filter(([key, hash]) => {
      const pod = cluster.pod(key);
      return pod !== undefined && configHash(pod) === hash;
    });
    if (unchanged.length === 0 || clock.now() - began >= REPLACEMENT_MS) return undefined;
    const { value: containers = [] } = await attempt(() => run.directHost(member.name).staticContainers());
    const stale = unchanged.find(
      ([key, hash]) => !containersOf(key, member, containers).some(({ podHash }) => podHash !== hash),
    );
    return stale && `the new kubelet to restart static pod ${stale[0]}`;
  };
}

/** With several control planes, the cluster's own endpoint must still lead to one. */
export async function awaitEndpoint(context: StepContext): Promise<void> {
  const { witness } = baselineOf(context);
  if (!witness) return;
  const host = context.run.directHost(witness.host);
  const worker = context.survey.members.find(({ name }) => name === witness.host);
  await context.waitUntil(
    async () => {
      const isWitnessDown =
        worker !== undefined &&
        context.cluster.notReady.has(worker.nodeName) &&
        (await attempt(() => host.exists("/"))).error !== undefined;
      return isWitnessDown || (await endpointAnswers(host, witness.endpoint))
        ? undefined
        : `${witness.endpoint} to answer from ${witness.host}`;
    },
    {
      pollMs: SECOND,
      fix: "Look at the load balancer or virtual IP in front of the API servers, then run the same command again.",
    },
  );
}

/** Waits until everything that worked on the node before works again. */
export async function awaitSettled(context: StepContext): Promise<void> {
  const { api, cluster, clock, host, waitUntil } = context;
  const member = requireMember(context);
  const { nodeName, isControlPlane } = member;
  const baseline = baselineOf(context);
  const staticPods = Object.keys(baseline.staticPods);
  const fix = "Fix what the log shows, then run the same command again.";

  await waitUntil(() => awaitedNode(cluster, nodeName), { fix });
  const node = cluster.node(nodeName);
  const [from, to] = [baseline.kubeletVersion, node && kubeletVersionOf(node)].map((version) =>
    version ? minorOf(version) : undefined,
  );
  const isNewMinor = from !== undefined && from !== to;
  if (isNewMinor)
    await withResyncs(context, () => waitUntil(staticPodsReplaced(context, baseline.staticPods), { fix }));

  const restartsUnseen = isNewMinor
    ? from < RESTARTS_EVERYTHING !== (to ?? 0) < RESTARTS_EVERYTHING
    : staticPods.length > 0;
  const health = nodeHealth(context, nodeName, baseline);
  const place = { cluster, member, host: context.run.directHost(member.name) };
  const everything: Condition = async () =>
    (await health()) ?? awaitedStaticPods(place, staticPods, isNewMinor ? baseline.staticPods : {});
  const steadyMs = restartsUnseen ? STEADY_WITH_RESTARTS_MS : STEADY_MS;
  await waitUntil(steadily(clock, steadyMs, "its pods to stay ready", everything), { fix, steadyMs });
  await waitUntil(() => awaitedCsiDrivers(api, nodeName, baseline), {
    pollMs: SECOND,
    fix: "Look at that driver's pod on the node, then run the same command again.",
  });
  if (!isControlPlane) return;
  await waitUntil(async () => (await awaitedApiServer(host)) ?? awaitedEtcd(host), { pollMs: SECOND / 2, fix });
  await awaitEndpoint(context);
}

export const settle = defineStep<NoArgs>({
  name: "settle",
  summary: "Wait until the node has settled",
  title: () => "Wait until the node is healthy",
  phase: "health",
  args: noArgs,
  role: "support",
  effect: "settles",
  typicalSeconds: ({ member }) => (member?.isControlPlane ? 35 : 4),
  apply: async () => ({ changed: false }),
  verify: (context) =>
    awaitSettled(context).catch(async (error: unknown) => {
      throw await explained(error, context.host, requireMember(context).nodeName);
    }),
});
