import { z } from "zod";
import { messageOf } from "../../util/errors.js";
import { plainVersion } from "../../util/version.js";
import { type HostContext, type PlanContext, requireMember, type StepContext } from "../context.js";
import { explained } from "../evidence.js";
import { tryTestPod } from "../gates/pod-start.js";
import { awaitSettled } from "../node/settle.js";
import { defineStep } from "../step.js";
import { StepError } from "../step-error.js";
import { checkContainerd } from "./check.js";
import { type Change, changeEntry, choose, hasWork, readInstall, UPGRADE_STEP, versionArgument } from "./choice.js";
import { completeAfresh } from "./job.js";

const args = z.strictObject({ version: versionArgument });
type Args = z.infer<typeof args>;
type Context = StepContext<Args>;

/** A kubelet tells of a new runtime at its next status, within ten seconds. */
async function awaitRunning(context: Context, version: string): Promise<void> {
  const { cluster, waitUntil } = context;
  const { nodeName } = requireMember(context);
  await waitUntil(() => {
    const reported = plainVersion(cluster.node(nodeName)?.status.nodeInfo.containerRuntimeVersion);
    return reported === version ? undefined : `its kubelet to report containerd ${version}`;
  });
  await awaitSettled(context);
}

/** Where no test pod can be tried, the runner says so before the uncordon. */
async function awaitPodStart(context: Context): Promise<void> {
  const { cluster, settings, admin, run } = context;
  const { nodeName } = requireMember(context);
  if (settings.testPod && !cluster.withoutNetwork.has(nodeName))
    await tryTestPod({ ...context, directApi: run.directApi }, admin.uniqueId(), nodeName);
}

function restore(context: HostContext, { from, to }: Change): Promise<void> {
  const what = `the return to containerd ${from}`;
  return completeAfresh(context, { kind: "restore-containerd", version: to }, what, "Fix its containerd by hand");
}

async function orGoBack(context: Context, change: Change, work: () => Promise<void>): Promise<void> {
  const { journal, hostName, run, notice } = context;
  try {
    await work();
  } catch (error) {
    if (!(error instanceof StepError)) throw error;
    await explained(error, context.host, requireMember(context).nodeName);
    notice("warning", `containerd ${change.to} does not work: going back to ${change.from}.`);
    const logs = [...error.logs];
    const outcome = await run
      .rollBack(async () => {
        await restore(context, change);
        await awaitRunning(context, change.from);
        await journal.set(changeEntry(hostName), undefined);
      })
      .then(
        () => `containerd ${change.from} is back, and the node is healthy.`,
        (second: unknown) => {
          if (second instanceof StepError) logs.push(...second.logs);
          return `Going back to containerd ${change.from} failed too: ${messageOf(second)}`;
        },
      );
    throw new StepError(error.message, {
      details: [...error.details, outcome],
      logs,
      fix: "Fix what this and `journalctl -u containerd` on the host show, then run the same command again.",
    });
  }
}

function changeOf(context: PlanContext<Args>): Change | undefined {
  return choose(context)?.change;
}

export const upgradeContainerd = defineStep<Args>({
  name: UPGRADE_STEP,
  summary: "Upgrade containerd.",
  args,
  role: "task",
  effect: "disturbs-node",
  typicalSeconds: ({ member }) => (member?.isControlPlane ? 35 : 20),
  read: readInstall,
  isNeeded: hasWork,
  describe(context) {
    const change = changeOf(context);
    return change ? { detail: `containerd ${change.from} to ${change.to}` } : {};
  },
  nodeAfter(context) {
    const node = requireMember(context).facts?.node;
    if (!node) throw new Error(`${context.hostName} was not reached`);
    return { ...node, runtime: { ...node.runtime, version: changeOf(context)?.to ?? node.runtime.version } };
  },
  check: checkContainerd,
  async apply(context) {
    const change = changeOf(context);
    if (!change) return { changed: false, skipped: true };
    await context.journal.set(changeEntry(context.hostName), change);
    const job = { kind: "install-containerd", version: change.to } as const;
    await orGoBack(context, change, () => completeAfresh(context, job, `the change to containerd ${change.to}`, ""));
    return { changed: true, ...change };
  },
  async verify(context) {
    const entry = changeEntry(context.hostName);
    const change = context.journal.get(entry);
    if (!change) return;
    await orGoBack(context, change, async () => {
      await awaitRunning(context, change.to);
      await awaitPodStart(context);
    });
    await context.journal.set(entry, undefined);
    context.notice("info", `It runs containerd ${change.to}.`);
  },
  // A host that lost power in the middle may have no runtime, and so no API server for the next survey.
  async recover(context) {
    const change = context.journal.get(changeEntry(context.hostName));
    if (!change) return;
    const isWhole =
      (await context.host.serviceState("containerd")).active && !context.member?.facts?.node.install.interrupted;
    if (!isWhole) await restore(context, change);
  },
  async abort(context) {
    const entry = changeEntry(context.hostName);
    const change = context.journal.get(entry);
    if (!change) return;
    context.notice("warning", `containerd ${change.to} was never seen to work: going back to ${change.from}.`);
    await restore(context, change);
    await context.journal.set(entry, undefined);
  },
});
