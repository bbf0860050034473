import type { Job } from "../../host/types.js";
import { kubeadmAheadOn, markKubeadmAhead } from "../../kube/marks.js";
import { awaitedNode } from "../../kube/node-health.js";
import { kubeletVersionOf } from "../../kube/objects.js";
import { SECOND } from "../../util/duration.js";
import { messageOf } from "../../util/errors.js";
import { isOlder } from "../../util/version.js";
import type { StepContext } from "../context.js";
import { type HostContext, requireMember, requireTarget } from "../context.js";
import { kubeletJournal } from "../evidence.js";
import { heartbeatOf } from "../gates/node-health.js";
import { awaitSettled } from "../node/settle.js";
import { type NoArgs, noArgs } from "../node/shared.js";
import { defineStep } from "../step.js";
import { asStepError, StepError } from "../step-error.js";
import { PREVIOUS_KUBELET, requireLegalSkew } from "./kubelet-skew.js";
import { managerStateRemover } from "./manager-state.js";
import { completeJob, installedPackages, needsKubelet, recordedHolds } from "./packages.js";

type Context = StepContext<NoArgs>;

/** A kubelet that is found down this many times, at this pace, is crash-looping. */
const DOWN_POLLS = 12;
const POLL_MS = 3 * SECOND;

export async function restartAs(context: HostContext, version: string): Promise<void> {
  const { host, cluster, clock, hostName, waitUntil } = context;
  const { nodeName } = requireMember(context);
  // A Node reads Ready for a while after its kubelet has died, so only a later heartbeat counts.
  const heartbeat = heartbeatOf(cluster.node(nodeName));
  await host.restartKubelet().catch(asStepError);
  let polledAt = clock.now();
  let foundDown = 0;
  const isDrained = context.settings.drain && cluster.node(nodeName)?.spec.unschedulable;
  const removeStaleState = isDrained ? managerStateRemover(context) : undefined;
  await waitUntil(
    async () => {
      const node = cluster.problem ? undefined : cluster.node(nodeName);
      if (
        node &&
        kubeletVersionOf(node) === version &&
        !awaitedNode(cluster, nodeName) &&
        heartbeatOf(node) !== heartbeat
      )
        return undefined;
      await removeStaleState?.();
      if (clock.now() - polledAt >= POLL_MS) {
        foundDown += (await host.serviceState("kubelet")).active ? 0 : 1;
        polledAt = clock.now();
      }
      if (foundDown >= DOWN_POLLS) throw new StepError(`${hostName}: the v${version} kubelet keeps exiting`);
      return cluster.problem ? "the API to answer" : `its kubelet to report v${version} and Ready`;
    },
    { pollMs: SECOND / 10 },
  );
}

async function goBack(context: Context, previous: string): Promise<void> {
  context.notice("warning", `The v${requireTarget(context)} kubelet did not come up: going back to v${previous}.`);
  await context.run.rollBack(async () => {
    const hold = await recordedHolds(context, await installedPackages(context));
    const job: Job = { kind: "restore-kubelet", version: previous, hold };
    await completeJob(context, job, `the return to v${previous}`, "Fix its kubelet by hand");
    await restartAs(context, previous);
    await awaitSettled(context);
  });
}

export const restartKubelet = defineStep<NoArgs>({
  name: "restart_kubelet",
  summary: "Restart the kubelet",
  phase: "kubelet",
  args: noArgs,
  role: "upgrade",
  upgrades: "kubelet",
  effect: "disturbs-node",
  typicalSeconds: () => 3,
  isNeeded: needsKubelet,
  async apply(context) {
    const { host, journal } = context;
    await requireLegalSkew(context);
    try {
      await restartAs(context, requireTarget(context));
      return { changed: true };
    } catch (error) {
      if (!(error instanceof StepError)) throw error;
      const logs = await kubeletJournal(host);
      const previous = journal.get(PREVIOUS_KUBELET);
      const outcome = !previous
        ? "It was installed before this run, so there is no earlier one to go back to."
        : await goBack(context, previous).then(
            () => `The v${previous} kubelet and its configuration are back, and the node is Ready.`,
            (second: unknown) => `Going back to v${previous} failed too: ${messageOf(second)}`,
          );
      throw new StepError(error.message, {
        details: [...error.details, outcome],
        logs,
        fix: "Fix what the journal shows, such as a flag that this kubelet does not have, then run the same command again.",
      });
    }
  },
  async verify(context) {
    const { nodeName } = requireMember(context);
    const ahead = kubeadmAheadOn(context.cluster.node(nodeName));
    if (ahead && !isOlder(requireTarget(context), ahead)) await markKubeadmAhead(context.api, nodeName, undefined);
  },
});
