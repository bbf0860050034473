import type { Task } from "../plan/playbook/types.js";
import { StepError, StuckError } from "../steps/step-error.js";
import { InterruptedError, KuberollError, LinkError } from "../util/errors.js";
import { maskError } from "../util/mask.js";
import { LockLostError } from "./lock.js";
import type { TaskSetting } from "./step-context.js";

/** What may be shown of a task. Registered output is often a token, and a task that is given one may print it. */

/** A whole line, or a long word in one, as a token in JSON is. */
const LONG_WORD = /[^\s"',=:{}[\]]{8,}/g;

/** The texts in the registered results that the task's arguments are made from. */
function borrowedTexts({ run, hostPlay, planned, vars }: TaskSetting): string[] {
  const { task } = planned;
  const words = vars.wordsIn([task.args, task.loop, task.environment]);
  const hosts = words.has("hostvars") ? [...run.site.inventory.hosts, run.site.inventory.localhost] : [];
  return [hostPlay.hostName, ...hosts.map(({ name }) => name)]
    .flatMap((name) => Object.entries(run.results.of(name, planned)))
    .flatMap(([name, result]) => (words.has(name) ? [result, ...(result.results ?? [])] : []))
    .flatMap(({ stdout, stderr, content, json }) => [stdout, stderr, content, json])
    .flatMap((value) => (value ? [typeof value === "string" ? value : JSON.stringify(value)] : []))
    .flatMap((text) => [text, ...(text.match(LONG_WORD) ?? [])]);
}

export function showsOutput(setting: TaskSetting): boolean {
  const { noLog, register } = setting.planned.task;
  return !noLog && !register && borrowedTexts(setting).length === 0;
}

/** The streams that a failure may quote. */
export function quotableStreams({ register }: Task): ("stdout" | "stderr")[] {
  return register ? ["stderr"] : ["stdout", "stderr"];
}

/** The task's error, as it may be shown. */
export function discreetly(setting: TaskSetting, error: unknown): unknown {
  const { hostPlay, planned } = setting;
  const isAboutTheRun = [InterruptedError, LinkError, LockLostError].some((kind) => error instanceof kind);
  if (!(error instanceof KuberollError) || isAboutTheRun) return error;
  if (!planned.task.noLog) return maskError(error, borrowedTexts(setting));
  return new (error instanceof StuckError ? StuckError : StepError)(
    `${hostPlay.hostName}: "${planned.name}" failed, and no_log hides why`,
    {
      fix: `Fix the cause, or take no_log off the task (${planned.task.source}) to see it. Then run the same command again.`,
    },
  );
}
