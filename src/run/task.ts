import type { Variables } from "../ansible/inventory/types.js";
import { allHold, renderNumber } from "../plan/task-values.js";
import type { StepResult } from "../steps/step.js";
import { GivenUpError, StepError } from "../steps/step-error.js";
import { attemptEntry } from "../survey/journal-entries.js";
import { sleep } from "../util/clock.js";
import { SECOND } from "../util/duration.js";
import { InterruptedError } from "../util/errors.js";
import { attempt } from "../util/reading.js";
import { lastLines, plural } from "../util/text.js";
import { discreetly, quotableStreams } from "./discretion.js";
import type { TaskSetting } from "./step-context.js";
import { taskContext } from "./step-context.js";

/** Ansible's defaults. */
const DEFAULT_RETRIES = 3;
const DEFAULT_DELAY_SECONDS = 5;

function failureOf({ hostPlay, planned }: TaskSetting, result: StepResult, tries: number): StepError {
  const what = planned.hook ? `hook "${planned.name}" (${planned.hook})` : `task "${planned.name}"`;
  const why = result.failed ? result.msg : `Its condition never held: ${planned.task.until.join(" and ")}`;
  const logs = quotableStreams(planned.task)
    .map((title) => ({ title, lines: lastLines(String(result[title] ?? ""), 15) }))
    .filter(({ lines }) => lines.length > 0);
  return new StepError(`${hostPlay.hostName}: ${what} failed${tries > 1 ? ` ${plural(tries, "time")}` : ""}`, {
    details: why ? [why] : [],
    logs,
    fix: `Fix the cause or the task (${planned.task.source}), then run the same command again.`,
  });
}

function ignored(setting: TaskSetting, result: StepResult, failure: StepError): StepResult {
  const { run, hostPlay, planned } = setting;
  if (!planned.task.ignoreErrors) throw failure;
  const { details } = discreetly(setting, failure) as StepError;
  const message = [`"${planned.name}" failed, which is ignored.`, ...details].join(" ");
  run.emit({ type: "notice", level: "warning", host: hostPlay.hostName, message });
  return { ...result, failed: true };
}

function withResult({ planned: { task }, vars }: TaskSetting, result: StepResult): Variables {
  return task.register ? vars.withFacts({ [task.register]: result }) : vars;
}

/** The result as `changed_when` and `failed_when` have it. */
function judged(setting: TaskSetting, result: StepResult): StepResult {
  const { task } = setting.planned;
  const { changedWhen, failedWhen } = task;
  const changed = changedWhen ? allHold(task, changedWhen, withResult(setting, result)) : result.changed;
  if (!failedWhen) return { ...result, changed };
  const failed = allHold(task, failedWhen, withResult(setting, { ...result, changed }));
  const msg = failed ? `failed_when holds: ${failedWhen.join(" and ")}` : result.msg;
  return { ...result, changed, failed, failed_when_result: failed, msg };
}

export function runTask(setting: TaskSetting): Promise<StepResult> {
  return runWithRetries(setting).catch((error: unknown) => {
    throw discreetly(setting, error);
  });
}

/** A failed attempt is struck off, so that a later run makes a new one. */
async function runWithRetries(setting: TaskSetting): Promise<StepResult> {
  const { run, tools, hostPlay, planned, vars } = setting;
  const { task, step } = planned;
  const retries = renderNumber(task, "retries", vars) ?? (task.until.length > 0 ? DEFAULT_RETRIES : 0);
  const attempts = attemptEntry(planned.key);

  for (let tries = 1; ; tries++) {
    const attemptNumber = attempts.in(run.journal) ?? 0;
    const { context, removeJobs } = await taskContext(setting, attemptNumber);
    const strikeOff = (): Promise<void> => run.journal.update(attempts.to(attemptNumber + 1));
    let result: StepResult;
    try {
      await run.lock.confirm();
      result = { failed: false, ...(await step.apply(context)), ...(retries > 0 && { attempts: tries }) };
      if (!result.failed && !result.skipped) await step.verify?.(context);
    } catch (error) {
      // Any other error leaves the attempt's fate unknown, and a later run must pick it up.
      if (error instanceof StepError) await attempt(strikeOff);
      if (
        !(error instanceof StepError) ||
        error instanceof GivenUpError ||
        (tries > retries && !task.failedWhen && !task.ignoreErrors)
      )
        throw error;
      result = { changed: false, failed: true, msg: error.message };
    }
    result = judged(setting, result);
    const isOver = task.until.length > 0 && allHold(task, task.until, withResult(setting, result));
    if (!result.failed && (isOver || task.until.length === 0)) {
      // A job's record holds its output. It is also the proof that the task ran, until the journal has that.
      if (task.noLog) setting.onceRecorded(removeJobs);
      return result;
    }
    await strikeOff();
    await removeJobs();
    if (isOver || tries > retries) return ignored(setting, result, failureOf(setting, result, tries));

    run.emit({
      type: "waiting",
      host: hostPlay.hostName,
      reason: `"${planned.name}" to succeed (try ${tries} of ${retries + 1} failed)`,
    });
    const stop = tools.persistence.mustStop;
    await sleep(
      run.site.clock,
      (renderNumber(task, "delay", vars) ?? DEFAULT_DELAY_SECONDS) * SECOND,
      stop() || !run.halt.signal.aborted ? run.halt.signal : undefined,
    );
    if (stop()) throw new InterruptedError(`${hostPlay.hostName}: stopped between tries of "${planned.name}"`);
  }
}
