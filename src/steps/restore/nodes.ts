import { isOurCordon } from "../../kube/marks.js";
import { podTrouble } from "../../kube/node-health.js";
import { configHash, hasFinished, isServing, keyOf } from "../../kube/objects.js";
import { MINUTE, SECOND } from "../../util/duration.js";
import { listOf } from "../../util/text.js";
import { kubeletIsHeard } from "../certificates/kubelet-contact.js";
import { requireMember, type StepContext } from "../context.js";
import { explained } from "../evidence.js";
import { componentsOn, mirrorKey } from "../gates/control-plane.js";
import { containersOf } from "../gates/static-pods.js";
import { withResyncs } from "../node/resync.js";
import { STEADY_MS } from "../node/settle.js";
import { type NoArgs, noArgs } from "../node/shared.js";
import { note } from "../notes.js";
import { defineStep } from "../step.js";
import { type Condition, steadily, waitAtMost } from "../waiting.js";
import { refusePartialRestore } from "./members.js";
import { hasReached, requireRestore, restartedEntry, STARTED } from "./progress.js";

const HEARD_WITHIN_MS = 30 * SECOND;
const PODS_READY_WITHIN_MS = MINUTE;

export const reconnectKubelet = defineStep<NoArgs>({
  name: "reconnect_kubelet",
  summary: "Restart the kubelet, so that it drops its cache and registers again.",
  phase: "kubelet",
  args: noArgs,
  role: "task",
  isObserved: true,
  worksOffline: true,
  goesAlone: true,
  typicalSeconds: () => 10,
  isNeeded: ({ hostName, survey }) => !hasReached(restartedEntry(hostName), survey),
  describe(context) {
    refusePartialRestore(context);
    return {};
  },
  async apply(context) {
    const { id } = requireRestore(context, STARTED);
    await context.host.restartKubelet();
    // One sick node must not keep the others' kubelets waiting. The next play judges it.
    await waitAtMost(context, kubeletIsHeard(context, requireMember(context).nodeName), HEARD_WITHIN_MS);
    await context.journal.set(restartedEntry(context.hostName), id);
    return { changed: true };
  },
});

/** The snapshot's mirror pods read Ready, and may be those of other manifests. */
function mirrorsAreCurrent(context: StepContext): Condition {
  const member = requireMember(context);
  return async () => {
    const running = await context.host.staticContainers();
    const behind = componentsOn(member)
      .map((component) => mirrorKey(component, member))
      .find((key) => {
        const mirror = context.cluster.pod(key);
        const isCurrent = mirror && containersOf(key, member, running).some((it) => it.podHash === configHash(mirror));
        return !isCurrent || !isServing(mirror);
      });
    return behind && `static pod ${behind} to be reported ready`;
  };
}

/** An application may have been broken when the snapshot was taken, so this fails nothing. */
async function reportUnreadyPods(context: StepContext): Promise<void> {
  const { cluster, clock, hostName } = context;
  const unready = (): string[] =>
    cluster
      .podsOn(requireMember(context).nodeName)
      .filter((pod) => !hasFinished(pod) && !isServing(pod))
      .map((pod) => `${keyOf(pod)} (${podTrouble(pod)})`);
  const awaited = "its pods to be ready";
  const ready = steadily(clock, STEADY_MS, awaited, () => (unready().length > 0 ? awaited : undefined));
  await waitAtMost(context, ready, PODS_READY_WITHIN_MS, SECOND / 2);
  if (unready().length > 0) context.notice("warning", `Not ready yet on ${hostName}: ${listOf(unready())}.`);
}

export const verifyRestoredNode = defineStep<NoArgs>({
  name: "verify_restored_node",
  summary: "Wait until the node works again.",
  phase: "health",
  args: noArgs,
  role: "task",
  isObserved: true,
  worksOffline: true,
  goesAlone: true,
  typicalSeconds: () => 15,
  async apply(context) {
    const { cluster, host, hostName, run, waitUntil } = context;
    const { nodeName, isControlPlane } = requireMember(context);
    requireRestore(context, STARTED);
    if (isControlPlane) {
      const options = { pollMs: SECOND, fix: "Fix what the log shows, then run the same command again." };
      await withResyncs(context, () => waitUntil(mirrorsAreCurrent(context), options)).catch(async (error: unknown) => {
        throw await explained(error, host, nodeName);
      });
    }
    await run.awaitHealthy();
    await reportUnreadyPods(context);
    const node = cluster.node(nodeName);
    if (node?.spec.unschedulable) {
      const fate = isOurCordon(node)
        ? "by a run of kuberoll, which ends with this one"
        : "by someone else, and stays so";
      await note(context, `cordon/${hostName}`, `In the snapshot ${hostName} was cordoned ${fate}.`);
    }
    return { changed: false };
  },
});
