import { createHash } from "node:crypto";
import { resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import type { Variables } from "../ansible/inventory/types.js";
import type { Job, JobStatus } from "../host/types.js";
import { NoteKey, type Slot, type Turn } from "../plan/schedule-types.js";
import { allHold, renderArgs, renderEnvironment, renderNumber, renderWorker } from "../plan/task-values.js";
import { type Condition, type StepContext, StepError, type StepResult } from "../steps/step.js";
import { sleep } from "../util/clock.js";
import { SECOND } from "../util/duration.js";
import { InterruptedError } from "../util/errors.js";
import { attempt } from "../util/reading.js";
import { lastLines, plural } from "../util/text.js";
import type { Run, Tools } from "./context.js";
import { discreetly, quotableStreams, showsOutput } from "./discretion.js";
import type { Backup } from "./events.js";
import { inFolder } from "./in-folder.js";
import { followJob } from "./jobs.js";
import { persist } from "./reliable-host.js";
import type { RunServices } from "./services.js";

/** Ansible's defaults. */
const DEFAULT_RETRIES = 3;
const DEFAULT_DELAY_SECONDS = 5;

export interface TaskSetting extends Pick<RunServices, "forgetUpgrade" | "markRestored"> {
  run: Run;
  tools: Tools;
  turn: Turn;
  slot: Slot;
  version?: string;
  /** The turn's variables, with what has been registered so far. */
  vars: Variables;
  onceRecorded(tidy: () => Promise<void>): void;
}

function jobRunner(
  setting: TaskSetting,
  hostName: string,
  attemptNumber: number,
): Pick<StepContext<unknown>, "runJob"> & { ids: string[]; wasStale(): boolean } {
  const { run, tools, turn, slot } = setting;
  const isShown = showsOutput(setting);
  const ids: string[] = [];
  const counts = new Map<string, number>();
  async function runJob(job: Job, onLine?: (line: string) => void): Promise<JobStatus> {
    const host = tools.host(hostName);
    counts.set(job.kind, (counts.get(job.kind) ?? 0) + 1);
    // The same task asks for the same id in a resumed run, and so finds the job that it had started.
    const identity = JSON.stringify([run.id, slot.key, attemptNumber, counts.get(job.kind)]);
    const id = `${job.kind}-${createHash("sha256").update(identity).digest("hex").slice(0, 12)}`;
    ids.push(id);
    run.used.add(hostName);
    await host.startJob(id, job);
    const mayLeave = job.kind === "stage" || job.kind === "pull-images";
    return followJob(
      host,
      id,
      (line) => {
        if (isShown) run.emit({ type: "output", host: turn.hostName, line });
        onLine?.(line);
      },
      () => {
        if (tools.persistence.mustStop() && mayLeave)
          throw new InterruptedError(`${hostName}: stopped while downloading`);
      },
    );
  }
  const wasStale = (): boolean =>
    turn.member?.facts?.jobs.some(({ id, running }) => id === ids.at(-1) && !running) ?? false;
  return { runJob, ids, wasStale };
}

async function recordBackup({ journal, emit }: Run, backup: Backup): Promise<void> {
  await journal.update({ [NoteKey.backups]: [...(journal.get<Backup[]>(NoteKey.backups) ?? []), backup] });
  emit({ type: "backup", ...backup });
}

function contextFor(
  setting: TaskSetting,
  attemptNumber: number,
): { context: StepContext<unknown>; removeJobs(): Promise<void> } {
  const { run, tools, turn, slot, vars } = setting;
  const { site, journal } = run;
  const worker = renderWorker(slot.task, vars, turn.hostName);
  const onAdminHost = worker === undefined;
  const hostName = worker ?? turn.hostName;
  const jobs = jobRunner(setting, hostName, attemptNumber);
  const timeout = renderNumber(slot.task, "timeout", vars);
  const timeoutMs = timeout ? timeout * SECOND : undefined;
  const withoutReason =
    (condition: Condition): Condition =>
    async () =>
      (await condition()) && `"${slot.name}" to finish`;
  const context: StepContext<unknown> = {
    args: renderArgs(slot.task, slot.step, vars, turn.hostName),
    hostName: turn.hostName,
    member: turn.member,
    survey: run.survey,
    target: setting.version,
    settings: { ...turn.settings, drainTimeoutMs: timeoutMs ?? turn.settings.drainTimeoutMs },
    vars,
    readLocalFile: (path) => buffer(site.admin.readFile(resolve(run.request.playbook.directory, path))),
    // A play on localhost has none.
    get host() {
      return tools.host(hostName);
    },
    onAdminHost,
    admin: onAdminHost ? inFolder(site.admin, run.request.playbook.directory) : site.admin,
    hostNamed: tools.host,
    api: tools.api,
    cluster: run.cluster,
    clock: site.clock,
    environment: renderEnvironment(slot.task, vars),
    timeoutMs,
    notes: {
      task: journal.notes(NoteKey.taskNotes(slot.key, attemptNumber)),
      turn: journal.notes(NoteKey.turnNotes(turn.key)),
      run: journal.notes(NoteKey.runNotes),
    },
    waitUntil: (condition, options) =>
      tools.waitUntil(slot.task.noLog ? withoutReason(condition) : condition, { timeoutMs, ...options }),
    runJob: jobs.runJob,
    confirm: run.confirm,
    emit: run.emit,
    run: {
      id: run.id,
      plan: run.plan,
      edits: run.request.edits ?? { keepEdits: false },
      acceptance: run.scope.acceptance,
      givenUp: run.givenUp,
      displaced: run.displaced,
      budgetQueues: run.budgetQueues,
      backupDir: run.request.backupDir,
      recordBackup: (backup) => recordBackup(run, backup),
      awaitedFinishedNode: () => run.watch.awaitedLatest(),
      directHost: (name) => site.host(name),
      directApi: tools.directApi,
      persist: (call) => persist(hostName, tools.persistence, () => run.lock.confirm().then(call)),
      lastJobWasStale: jobs.wasStale,
      forgetUpgrade: setting.forgetUpgrade,
      markRestored: setting.markRestored,
    },
  };
  // Best effort: the end of the run tidies whatever is left.
  const removeJobs = async (): Promise<void> =>
    void (await Promise.all(jobs.ids.map((id) => attempt(() => site.host(hostName).removeJob(id)))));
  return { context, removeJobs };
}

function failureOf({ turn, slot }: TaskSetting, result: StepResult, tries: number): StepError {
  const what = slot.hook ? `hook "${slot.name}" (${slot.hook})` : `task "${slot.name}"`;
  const why = result.failed ? result.msg : `Its condition never held: ${slot.task.until.join(" and ")}`;
  const logs = quotableStreams(slot.task)
    .map((title) => ({ title, lines: lastLines(String(result[title] ?? ""), 15) }))
    .filter(({ lines }) => lines.length > 0);
  return new StepError(`${turn.hostName}: ${what} failed${tries > 1 ? ` ${plural(tries, "time")}` : ""}`, {
    details: why ? [why] : [],
    logs,
    fix: `Fix the cause or the task (${slot.task.source}), then run the same command again.`,
  });
}

function withResult({ slot: { task }, vars }: TaskSetting, result: StepResult): Variables {
  return task.register ? vars.withFacts({ [task.register]: result }) : vars;
}

/** The result as `changed_when` and `failed_when` have it. */
function judged(setting: TaskSetting, result: StepResult): StepResult {
  const { task } = setting.slot;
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
  const { run, tools, turn, slot, vars } = setting;
  const { task, step } = slot;
  const retries = renderNumber(task, "retries", vars) ?? (task.until.length > 0 ? DEFAULT_RETRIES : 0);
  const attemptKey = NoteKey.attempt(slot.key);

  for (let tries = 1; ; tries++) {
    const attemptNumber = run.journal.get<number>(attemptKey) ?? 0;
    const { context, removeJobs } = contextFor(setting, attemptNumber);
    const strikeOff = (): Promise<void> => run.journal.update({ [attemptKey]: attemptNumber + 1 });
    let result: StepResult;
    try {
      await run.lock.confirm();
      result = { failed: false, ...(await step.apply(context)), ...(retries > 0 && { attempts: tries }) };
      if (!result.failed && !result.skipped) await step.verify?.(context);
    } catch (error) {
      // Any other error leaves the attempt's fate unknown, and a later run must pick it up.
      if (error instanceof StepError) await attempt(strikeOff);
      if (!(error instanceof StepError) || (tries > retries && !task.failedWhen)) throw error;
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
    if (isOver || tries > retries) throw failureOf(setting, result, tries);

    run.emit({
      type: "waiting",
      host: turn.hostName,
      reason: `"${slot.name}" to succeed (try ${tries} of ${retries + 1} failed)`,
    });
    const stop = tools.persistence.mustStop;
    await sleep(
      run.site.clock,
      (renderNumber(task, "delay", vars) ?? DEFAULT_DELAY_SECONDS) * SECOND,
      stop() || !run.halt.signal.aborted ? run.halt.signal : undefined,
    );
    if (stop()) throw new InterruptedError(`${turn.hostName}: stopped between tries of "${slot.name}"`);
  }
}
