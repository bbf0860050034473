import type { Task } from "../plan/playbook/types.js";
import { StepError, StuckError } from "../steps/step-error.js";
import { InterruptedError, KuberollError, LinkError } from "../util/errors.js";
import { maskError, maskSecrets } from "../util/mask.js";
import { scriptLines } from "./actions.js";
import type { Action } from "./events.js";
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

/** The variables that cannot be secret. An `item` is as open as the loop that gives it. */
const OPEN_WORDS = /^(item|inventory_hostname(_short)?|kuberoll_(node|role|version))$/;

/** Any other variable may hold a secret, in a form that masking would miss, so its template is left as it is. */
function scriptToShow({ run, planned: { task, step }, vars }: TaskSetting): string | undefined {
  if (!step.script) return undefined;
  const secrets = run.site.inventory.secrets();
  // Before the step quotes it. A task from a vault is secret as a whole, of which its command may be only a part.
  function masked(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(masked);
    const line = String(value);
    return maskSecrets({ line }, secrets.some((secret) => secret.includes(line)) ? [line] : secrets).line;
  }
  const written = step.script(Object.fromEntries(Object.entries(task.args).map(([name, it]) => [name, masked(it)])));
  const isOpen = [...vars.wordsIn([task.args, task.loop])].every((word) => OPEN_WORDS.test(word));
  return isOpen && written === step.script(task.args) ? String(vars.render(written)) : written;
}

/** What a task does on a host, as it may be shown. */
export function discreetAction(setting: TaskSetting, action: Action): Action {
  const { host, job, commands } = action;
  if (setting.planned.task.noLog) return { host, message: "Hidden by no_log", job };
  const script = commands && scriptToShow(setting);
  return maskSecrets(script ? { ...action, commands: scriptLines(script) } : action, borrowedTexts(setting));
}
