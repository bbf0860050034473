import { isReplicated } from "../../kube/objects.js";
import type { Pod } from "../../kube/types.js";
import { requireMember, type StepContext } from "../context.js";
import { type Evicted, workloadsReady, workloadsToAwait } from "../gates/workloads.js";
import { defineStep } from "../step.js";
import { WaitTimeoutError } from "../step-error.js";
import { EVICTED, excusedPods, hasOtherNodes, type NoArgs, noArgs } from "./shared.js";

export async function recordWorkloads({ cluster, journal }: StepContext, pods: readonly Pod[]): Promise<void> {
  const known = journal.get(EVICTED) ?? {};
  const found = workloadsToAwait(cluster, pods);
  if (Object.keys(found).some((key) => !known[key])) await journal.set(EVICTED, { ...found, ...known });
}

export async function awaitWorkloads(context: StepContext): Promise<void> {
  const { cluster, api, clock, journal, run, waitUntil, notice } = context;
  const excused = excusedPods(cluster, run.drains.displaced, requireMember(context));
  const evicted = Object.values(journal.get(EVICTED) ?? {});
  const allReady = (workloads: Evicted[]): Promise<void> =>
    waitUntil(workloadsReady({ cluster, api, clock, workloads, excused }), {
      fix: "Get that workload ready, or scale it down, then run the same command again.",
    });

  await allReady(evicted.filter(isReplicated));
  // An operator may have good reason not to replace a pod. Its budget still guards the next drain.
  await allReady(evicted.filter((workload) => !isReplicated(workload))).catch((error: unknown) => {
    if (!(error instanceof WaitTimeoutError) || cluster.problem) throw error;
    notice("warning", `${error.message}. Its operator decides that, so the run goes on.`);
  });
}

export const waitForWorkloads = defineStep<NoArgs>({
  name: "wait_for_workloads",
  summary: "Wait for the evicted workloads",
  title: () => "Wait until the moved pods are ready",
  phase: "health",
  args: noArgs,
  role: "support",
  appliesTo: (context) => hasOtherNodes(context) && context.settings.drain,
  typicalSeconds: () => 3,
  apply: async () => ({ changed: false }),
  verify: awaitWorkloads,
});
