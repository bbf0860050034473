import { isReplicated } from "../kube/objects.js";
import { stepOf } from "../plan/host-tasks.js";
import { hostPlaysOf } from "../plan/schedule-types.js";
import { healthyMembers } from "../steps/gates/control-plane.js";
import { type Evicted, workloadsReady } from "../steps/gates/workloads.js";
import { EVICTED, excusedPods } from "../steps/node/shared.js";
import { StepError } from "../steps/step-error.js";
import { PUT_OFF } from "../survey/journal-entries.js";
import { findBehind } from "./behind-target.js";
import type { Run, Tools } from "./context.js";

/** Drains that overlap each excuse the pods that the others have moved, so all are counted once more at the end. */
async function awaitAllWorkloads(run: Run, { api, waitUntil }: Tools): Promise<void> {
  if (run.scope.maxUnavailable === 1) return;
  const workloads = new Map<string, Evicted>();
  for (const hostPlay of run.schedule.flatMap(hostPlaysOf)) {
    if (PUT_OFF.of(hostPlay.key).in(run.journal)) continue;
    const evicted = EVICTED.of(hostPlay.key).in(run.journal) ?? {};
    for (const [key, workload] of Object.entries(evicted))
      if (isReplicated(workload) && workload.ready > (workloads.get(key)?.ready ?? 0)) workloads.set(key, workload);
  }
  const foreignCordon = run.scope.eligible.find(({ nodeName }) => run.cluster.node(nodeName)?.spec.unschedulable);
  const excused = foreignCordon ? excusedPods(run.cluster, run.drains.displaced, foreignCordon) : () => 0;
  await waitUntil(
    workloadsReady({ cluster: run.cluster, api, clock: run.site.clock, workloads: [...workloads.values()], excused }),
  );
}

/** Success is what is seen afresh: every selected node healthy and, after an upgrade, at the target. */
export async function finalCheck(run: Run, tools: Tools, target: string | undefined): Promise<void> {
  const { survey, scope, request } = run;
  await awaitAllWorkloads(run, tools);
  await run.watch.awaitEtcd(tools, survey.etcd.value && healthyMembers(survey.etcd.value));
  await run.watch.awaitAll(tools, scope.eligible);

  const finishesNodes = request.playbook.plays.some((play) =>
    play.tasks.some((task) => stepOf(task).upgrades === "kubelet"),
  );
  if (!target || !finishesNodes) return;
  const problems = await findBehind(run, tools, target);
  if (problems.length > 0) {
    throw new StepError(`Every step is done, but the cluster is not at v${target}`, {
      details: problems.slice(0, 20),
      fix: "Run the same command again, to do what is missing.",
    });
  }
}
