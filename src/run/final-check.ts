import { NoteKey, turnsOf } from "../plan/schedule-types.js";
import { healthyMembers } from "../steps/gates/control-plane.js";
import { type Evicted, isReplicated, workloadsReady } from "../steps/gates/workloads.js";
import { EVICTED_NOTE, excusedPods } from "../steps/node/node-state.js";
import { StepError } from "../steps/step.js";
import type { Run, Tools } from "./context.js";
import { findShortfalls } from "./shortfalls.js";

/** Turns that overlap each excuse the pods that the others have moved, so all are counted once more at the end. */
async function awaitAllWorkloads(run: Run, { api, waitUntil }: Tools): Promise<void> {
  if (run.scope.budget === 1) return;
  const workloads = new Map<string, Evicted>();
  for (const turn of run.schedule.flatMap(turnsOf)) {
    const evicted = run.journal.notes(NoteKey.turnNotes(turn.key)).get<Record<string, Evicted>>(EVICTED_NOTE) ?? {};
    for (const [key, workload] of Object.entries(evicted))
      if (isReplicated(workload) && workload.ready > (workloads.get(key)?.ready ?? 0)) workloads.set(key, workload);
  }
  const foreignCordon = run.scope.eligible.find(({ nodeName }) => run.cluster.node(nodeName)?.spec.unschedulable);
  const excused = foreignCordon ? excusedPods(run.cluster, run.displaced, foreignCordon) : () => 0;
  await waitUntil(
    workloadsReady({ cluster: run.cluster, api, clock: run.site.clock, workloads: [...workloads.values()], excused }),
  );
}

/** Success is what a fresh look shows: every selected node healthy and, after an upgrade, at the target. */
export async function finalCheck(run: Run, tools: Tools): Promise<void> {
  const { survey, scope, plan, request } = run;
  await awaitAllWorkloads(run, tools);
  await run.watch.awaitEtcd(tools, survey.etcd.value && healthyMembers(survey.etcd.value));
  await run.watch.awaitAll(tools, scope.eligible);

  const target = plan.path.at(-1);
  const finishesNodes = request.playbook.plays.some((play) =>
    play.tasks.some((task) => task.step === "restart_kubelet"),
  );
  if (!target || !finishesNodes) return;
  const problems = await findShortfalls(run, tools, target);
  if (problems.length > 0) {
    throw new StepError(`Every step is done, but the cluster is not at v${target}`, {
      details: problems.slice(0, 20),
      fix: "Run the same command again, to do what is missing.",
    });
  }
}
