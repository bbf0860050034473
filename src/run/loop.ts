import { allHold, renderLoop } from "../plan/task-values.js";
import type { StepResult } from "../steps/step.js";
import { attemptEntry, Entry } from "../survey/journal-entries.js";
import { digestOf } from "../util/digest.js";
import { InterruptedError } from "../util/errors.js";
import type { TaskSetting } from "./step-context.js";
import { runTask } from "./task.js";

/** Each item is a task of its own to the journal, so a resumed run passes over those that are done. */

const resultEntry = (itemKey: string): Entry<StepResult> => new Entry(`item/${itemKey}`);

async function runItem(setting: TaskSetting, item: unknown, index: number): Promise<StepResult> {
  const { run, planned, tools, hostPlay } = setting;
  const { task } = planned;
  const vars = setting.vars.withFacts({ item });
  if (!allHold(task, task.when, vars)) return { changed: false, skipped: true };
  // With its digest, an item that was put in a finished one's place is not taken for it.
  const key = `${planned.key}/${attemptEntry(planned.key).in(run.journal) ?? 0}/${index}-${digestOf([run.id, item])}`;
  const earlier = resultEntry(key).in(run.journal);
  if (earlier && !(task.noLog && task.register)) return earlier;
  if (tools.persistence.mustStop())
    throw new InterruptedError(`${hostPlay.hostName}: stopped between items of "${planned.name}"`);
  const result = await runTask({ ...setting, vars, planned: { ...planned, key } });
  const { changed, failed } = result;
  await run.journal.update(resultEntry(key).to(task.register && !task.noLog ? result : { changed, failed }));
  return result;
}

/** Unlike Ansible's, a loop ends at the first item that fails, unless its errors are ignored. */
async function runLoop(setting: TaskSetting): Promise<StepResult> {
  const results: StepResult[] = [];
  for (const [index, item] of renderLoop(setting.planned.task, setting.vars).entries())
    results.push({ ...(await runItem(setting, item, index)), item });
  const some = (field: "changed" | "failed"): boolean => results.some((result) => result[field]);
  return {
    changed: some("changed"),
    failed: some("failed"),
    skipped: results.every(({ skipped }) => skipped),
    results,
  };
}

export function runTaskOrLoop(setting: TaskSetting): Promise<StepResult> {
  return setting.planned.task.loop ? runLoop(setting) : runTask(setting);
}
