import type { HostPlay, PlannedTask } from "../plan/schedule-types.js";
import { hostPlaysOf } from "../plan/schedule-types.js";
import { mayRun, renderNumber, renderWorker } from "../plan/task-values.js";
import type { FAILURE_VARIABLES } from "../plan/variable-names.js";
import type { JournalStore } from "../steps/journal.js";
import type { StepResult } from "../steps/step.js";
import { sleep } from "../util/clock.js";
import { formatDuration, MINUTE, SECOND } from "../util/duration.js";
import { KuberollError } from "../util/errors.js";
import { maskSecrets } from "../util/mask.js";
import type { Run, Tools } from "./context.js";
import type { StepOutcome } from "./events.js";
import { runTaskOrLoop } from "./loop.js";
import type { TaskSetting } from "./step-context.js";
import { failureOf } from "./summary.js";
import { waiter } from "./wait.js";

/** `kuberoll_on_failure`. Whatever has failed may be what a task needs, so it relies on no journal, no API and no other task. */

export type FailureKind = "failed" | "interrupted" | "paused" | "put-off";

const TASK_TIMEOUT_MS = MINUTE;
/** For a command that was stopped at its timeout to say so itself. */
const GRACE_MS = 10 * SECOND;
const RECONNECT_TIMEOUT_MS = 10 * SECOND;

function journalInMemory(): JournalStore {
  const entries = new Map<string, unknown>();
  return { entries, update: async ([key, value]) => void entries.set(key, value) };
}

/** A task on the admin host needs no lock. One on any other host does, since another run may be at work there. */
function toolsFor(run: Run, hostName: string, timeoutMs: number, ended: AbortSignal): Tools {
  const mustStop = (): boolean => ended.aborted;
  const settings = { readyTimeoutMs: timeoutMs, reconnectTimeoutMs: RECONNECT_TIMEOUT_MS };
  const tools = run.tools({ hostName, settings, mustStop });
  const waitUntil = waiter({
    clock: run.site.clock,
    cluster: run.cluster,
    subject: hostName,
    timeoutMs,
    outageTimeoutMs: RECONNECT_TIMEOUT_MS,
    mustStop,
    onWait: (reason) => run.emit({ type: "waiting", host: hostName, reason }),
  });
  return { ...tools, waitUntil, persistence: { ...tools.persistence, mustStop } };
}

async function runBounded(run: Run, hostPlay: HostPlay, planned: PlannedTask): Promise<StepResult> {
  const { hostName } = hostPlay;
  const { task } = planned;
  const vars = hostPlay.vars.withResults((name) => run.results.of(name, planned));
  if (!mayRun(task, vars)) return { changed: false, skipped: true };
  const timeoutMs = (renderNumber(task, "timeout", vars) ?? 0) * SECOND || TASK_TIMEOUT_MS;
  const ended = new AbortController();
  const isLocal = renderWorker(task, vars, hostName) === undefined;
  const cleanUps: (() => Promise<void>)[] = [];
  const setting: TaskSetting = {
    run: {
      ...run,
      journal: journalInMemory(),
      lock: isLocal ? { confirm: async () => {} } : run.lock,
      halt: ended,
      emit: (event) => void (ended.signal.aborted || run.emit(event)),
      confirm: undefined,
      choose: undefined,
    },
    tools: toolsFor(run, hostName, timeoutMs, ended.signal),
    hostPlay,
    // A name of its own gives it new jobs on a host.
    planned: {
      ...planned,
      key: `${planned.key}/${run.site.admin.uniqueId()}`,
      task: { ...task, timeout: timeoutMs / SECOND },
    },
    vars,
    onceRecorded: (cleanUp) => cleanUps.push(cleanUp),
    mayPutOff: () => false,
    rollBack: (undo) => undo(),
  };
  async function perform(): Promise<StepResult> {
    const result = await runTaskOrLoop(setting);
    for (const cleanUp of cleanUps) await cleanUp();
    return result;
  }
  const outcome = await Promise.race([perform(), sleep(run.site.clock, timeoutMs + GRACE_MS, ended.signal)]).finally(
    () => ended.abort(),
  );
  if (!outcome) throw new KuberollError(`it did not end within ${formatDuration(timeoutMs)}`);
  return outcome;
}

function reasonOf(error: unknown): string {
  const { message, details } = failureOf(error);
  return [message, ...details].map((text) => (/[.!?]$/.test(text) ? text : `${text}.`)).join(" ");
}

/** Never throws. Returns a sentence for each of its tasks that failed. */
export async function runFailureHook(run: Run, kind: FailureKind, error: unknown): Promise<string[]> {
  const { clock, inventory } = run.site;
  const { host = "", step = "" } = failureOf(error);
  const candidates = run.onFailure ? hostPlaysOf(run.onFailure) : [];
  const isOfHost = inventory.hosts.some(({ name }) => name === host);
  const chosen = candidates.find(({ hostName }) => !isOfHost || hostName === host);
  if (!chosen) return [];
  const { reason } = maskSecrets({ reason: reasonOf(error) }, inventory.secrets());
  const told: Record<(typeof FAILURE_VARIABLES)[number], string> = {
    kuberoll_failure_kind: kind,
    kuberoll_failure_host: host,
    kuberoll_failure_step: step,
    kuberoll_failure_reason: reason,
  };
  const hostPlay = { ...chosen, vars: chosen.vars.withFacts(told) };
  const problems: string[] = [];
  for (const planned of hostPlay.tasks) {
    const about = { host: hostPlay.hostName, step: planned.step.name, name: planned.name };
    const startedAt = clock.now();
    let outcome: StepOutcome = "failed";
    let result: StepResult = { changed: false, failed: true };
    run.emit({ type: "step-started", ...about, hook: planned.hook });
    try {
      result = await runBounded(run, hostPlay, planned);
      outcome = result.skipped ? "skipped" : result.changed ? "changed" : "ok";
    } catch (own) {
      problems.push(`"${planned.name}" of kuberoll_on_failure was not done: ${reasonOf(own)}`);
    }
    // In memory alone, as under no_log.
    run.results.register(hostPlay.hostName, { task: { ...planned.task, noLog: true } }, result);
    run.emit({ type: "step-finished", ...about, outcome, seconds: (clock.now() - startedAt) / SECOND });
  }
  for (const message of problems) run.emit({ type: "notice", level: "warning", message });
  return problems;
}
