import { createHash } from "node:crypto";
import { resolve } from "node:path";
import type { Variables } from "../ansible/inventory/types.js";
import type { Host } from "../host/types.js";
import type { HostPlay, PlannedTask } from "../plan/schedule-types.js";
import { renderArgs, renderEnvironment, renderNumber, renderWorker } from "../plan/task-values.js";
import { ansibleOf } from "../steps/ansible.js";
import type { Choose, HostContext, RunServices, StepContext } from "../steps/context.js";
import { noLocalFile, readLocalFile } from "../steps/context.js";
import type { JournalStore } from "../steps/journal.js";
import { stepJournal } from "../steps/journal.js";
import type { Condition } from "../steps/waiting.js";
import { BACKUPS, BASELINE } from "../survey/journal-entries.js";
import type { Survey } from "../survey/types.js";
import { SECOND } from "../util/duration.js";
import { InterruptedError } from "../util/errors.js";
import { maskSecrets } from "../util/mask.js";
import { attempt } from "../util/reading.js";
import { type Tell, tellingAdmin, tellingAnsible, tellingHost } from "./actions.js";
import type { Control, Run, Tools } from "./context.js";
import { discreetAction, showsOutput } from "./discretion.js";
import { inFolder } from "./in-folder.js";
import { followJob } from "./jobs.js";
import { persist } from "./reliable-host.js";

/** What steps are given to act with. */

export interface TaskSetting extends Pick<RunServices, "rollBack" | "mayPutOff"> {
  run: Omit<Run, "journal" | "lock"> & { journal: JournalStore; lock: Pick<Run["lock"], "confirm"> };
  tools: Tools;
  hostPlay: HostPlay;
  planned: PlannedTask;
  version?: string;
  /** The play's variables, with what has been registered so far. */
  vars: Variables;
  /** Those of every task that this one serves for, its own too. */
  sharedArgs?: unknown[];
  onceRecorded(cleanUp: () => Promise<void>): void;
}

type Common = Pick<HostContext, "api" | "cluster" | "clock" | "notice" | "emit">;

function commonContext(
  { site, cluster, emit }: Pick<Control, "site" | "cluster" | "emit">,
  { api }: Tools,
  host: string,
): Common {
  return {
    api,
    cluster,
    clock: site.clock,
    notice: (level, message) => emit({ type: "notice", level, host, message }),
    emit: (event) => emit({ ...event, host }),
  };
}

function hostTelling(tools: Tools, { members }: Survey, name: string, tell: Tell): Host {
  return tools.host(name, (host) => tellingHost(host, members, tell));
}

function tellerOf(setting: TaskSetting): Tell {
  return (action) =>
    setting.run.emit({ type: "action", name: setting.planned.name, ...discreetAction(setting, action) });
}

/** For recovering or aborting the unfinished run's play on a host. */
export function leftoverContext(
  control: Control,
  journal: JournalStore,
  survey: Survey,
  { hostName, play, mustStop }: { hostName: string; play?: string; mustStop(): boolean },
): HostContext {
  const { settings, site } = control;
  const tools = control.tools({ hostName, settings, mustStop });
  const host = hostTelling(tools, survey, hostName, (action) => control.emit({ type: "action", ...action }));
  const path = survey.unfinished?.path ?? [];
  return {
    ...commonContext(control, tools, hostName),
    hostName,
    member: survey.members.find(({ name }) => name === hostName),
    survey,
    path,
    target: path.find((version) => play?.startsWith(`${version}/`)),
    settings,
    host,
    journal: stepJournal(journal, { play }),
    waitUntil: tools.waitUntil,
    async runJob(job, onLine = () => {}) {
      const id = `${job.kind}-${site.admin.uniqueId()}`;
      await host.startJob(id, job);
      return { ...(await followJob(host, id, onLine)), isStale: false };
    },
  };
}

/** Adds the id of each job that it starts to `ids`. */
function jobRunner(
  setting: TaskSetting,
  hostName: string,
  attemptNumber: number,
  ids: string[],
  output: StepContext["output"],
): StepContext["runJob"] {
  const { run, tools, hostPlay, planned } = setting;
  const counts = new Map<string, number>();
  function stopIfAsked(): void {
    if (planned.step.effect === "prepares" && tools.persistence.mustStop())
      throw new InterruptedError(`${hostName}: stopped while downloading`);
  }
  return async (job, onLine) => {
    const host = hostTelling(tools, run.survey, hostName, tellerOf(setting));
    counts.set(job.kind, (counts.get(job.kind) ?? 0) + 1);
    // The same task asks for the same id in a resumed run, and so finds the job that it had started.
    const identity = JSON.stringify([run.id, planned.key, attemptNumber, counts.get(job.kind)]);
    const id = `${job.kind}-${createHash("sha256").update(identity).digest("hex").slice(0, 12)}`;
    ids.push(id);
    run.used.add(hostName);
    await host.startJob(id, job);
    function show(line: string): void {
      output(line);
      onLine?.(line);
    }
    const isStale = hostPlay.member?.facts?.jobs.some((known) => known.id === id && !known.running) ?? false;
    return { ...(await followJob(host, id, show, stopIfAsked)), isStale };
  };
}

/** What is chosen goes on record, since it may be to delete a pod. */
function chooser({ choose, site, emit }: TaskSetting["run"], host: string): Choose | undefined {
  if (!choose) return undefined;
  return async (question, choices, withdrawn) => {
    const { message, lines } = maskSecrets({ message: question, lines: choices }, site.inventory.secrets());
    const chosen = await choose(message, lines, withdrawn);
    if (chosen === undefined || withdrawn.aborted) return undefined;
    emit({ type: "notice", level: "info", host, message: `The operator chose: ${choices[chosen]}` });
    return chosen;
  };
}

function runServices(setting: TaskSetting, hostName: string, directory: string): RunServices {
  const { run, tools, hostPlay, rollBack, mayPutOff } = setting;
  return {
    id: run.id,
    findings: run.plan.findings,
    acceptance: run.scope.acceptance,
    edits: run.request.edits ?? { keepEdits: false },
    drains: run.drains,
    ansible: tellingAnsible(ansibleOf(run.site, directory), tellerOf(setting)),
    mayPutOff,
    backupDir: run.request.backupDir,
    accessFlags: run.request.accessFlags,
    async recordBackup(backup) {
      await run.journal.update(BACKUPS.to([...(BACKUPS.in(run.journal) ?? []), backup]));
      await run.history.addBackup(backup);
      run.emit({ type: "backup", ...backup });
    },
    directHost: (name) => run.site.host(name),
    directApi: tools.directApi,
    persist: (call) => persist(hostName, tools.persistence, () => run.lock.confirm().then(call)),
    async awaitHealthy() {
      const { member, key } = hostPlay;
      if (member) await run.watch.awaitReturn(tools, member, BASELINE.of(key).in(run.journal));
    },
    rollBack,
  };
}

export async function taskContext(
  setting: TaskSetting,
  attemptNumber: number,
): Promise<{ context: StepContext; removeJobs(): Promise<void> }> {
  const { run, tools, hostPlay, planned, vars } = setting;
  const { task, step } = planned;
  const { hostName, member, settings } = hostPlay;
  const { admin } = run.site;
  const { directory } = planned.guest?.playbook ?? run.request.playbook;
  const worker = renderWorker(task, vars, hostName);
  const workerName = worker ?? hostName;
  const timeoutMs = (renderNumber(task, "timeout", vars) ?? 0) * SECOND || undefined;
  const own = renderArgs(task, step, vars, hostName);
  const args = (setting.sharedArgs && step.shared?.(own, setting.sharedArgs)) ?? own;
  const file = step.localFile?.(args);
  const jobIds: string[] = [];
  const hostNamed = (name: string): Host => hostTelling(tools, run.survey, name, tellerOf(setting));
  const common = commonContext(run, tools, hostName);
  const isShown = showsOutput(setting);
  const output = (line: string): void => void (isShown && run.emit({ type: "output", host: hostName, line }));
  const withoutReason = (condition: Condition) => async () => (await condition()) && `"${planned.name}" to finish`;
  const context: StepContext = {
    ...common,
    notice: (level, message) => void ((task.noLog && level === "info") || common.notice(level, message)),
    output,
    vars,
    args,
    hostName,
    member,
    survey: run.survey,
    path: run.plan.path,
    target: setting.version,
    settings: { ...settings, drainTimeoutMs: timeoutMs ?? settings.drainTimeoutMs },
    localFile: file === undefined ? noLocalFile : await readLocalFile(admin, resolve(directory, file)),
    // A play on localhost has none.
    get host() {
      return hostNamed(workerName);
    },
    onAdminHost: worker === undefined,
    admin: worker === undefined ? tellingAdmin(inFolder(admin, directory), tellerOf(setting)) : admin,
    hostNamed,
    environment: renderEnvironment(task, vars),
    timeoutMs,
    journal: stepJournal(run.journal, { play: hostPlay.key, task: `${planned.key}/${attemptNumber}` }),
    waitUntil: (condition, options) =>
      tools.waitUntil(task.noLog ? withoutReason(condition) : condition, { timeoutMs, ...options }),
    runJob: jobRunner(setting, workerName, attemptNumber, jobIds, output),
    confirm: run.confirm,
    choose: chooser(run, hostName),
    run: runServices(setting, workerName, directory),
  };
  // Best effort: the end of the run removes whatever is left.
  const removeJobs = async (): Promise<void> =>
    void (await Promise.all(jobIds.map((id) => attempt(() => run.site.host(workerName).removeJob(id)))));
  return { context, removeJobs };
}
