import type { Variables } from "../ansible/inventory/types.js";
import { NOT_YET_KNOWN } from "../ansible/jinja/index.js";
import type { HostOfPlay, LocalFile, PlanContext } from "../steps/context.js";
import { noLocalFile } from "../steps/context.js";
import { findStep } from "../steps/index.js";
import type { Step } from "../steps/step.js";
import { defaultName, takesOut } from "../steps/step.js";
import { doneEntry, type Entries, hostPlayEntry } from "../survey/journal-entries.js";
import { digestOf } from "../util/digest.js";
import { InputError } from "../util/errors.js";
import { isFact } from "./ansible-facts.js";
import { foresee } from "./foresee.js";
import { kubesprayPauses } from "./kubespray-pauses.js";
import { readHook } from "./playbook/hooks.js";
import type { HookName, Task } from "./playbook/types.js";
import type { PlannedTask } from "./schedule-types.js";
import { renderName } from "./task-values.js";

export interface Placed {
  task: Task;
  hook?: HookName;
}

export interface HostPlanInput extends HostOfPlay {
  vars: Variables;
  /** Undefined for a file that has yet to be read. */
  fileAt(path: string): LocalFile | undefined;
}

const DEFAULT_STEP_SECONDS = 2;

export function stepOf(task: Task): Step {
  const step = findStep(task.step);
  if (!step) throw new InputError(`${task.source}: there is no step named ${task.step}`);
  const effect = task.delegateTo === undefined ? step.effectWith?.(task.args) : undefined;
  return effect ? { ...step, effect } : step;
}

export function hookTasks(vars: Variables, hook: HookName): Placed[] {
  return [...readHook(vars, hook), ...kubesprayPauses(vars, hook)].map((task) => ({ task, hook }));
}

export function runsKubeadm({ upgrades }: Step): boolean {
  return upgrades === "manifests";
}

/**
 * `before_drain` goes before the cordon, so that a hook that waits does not keep the node out meanwhile. Likewise
 * `after_control_plane` follows the steps that put back what kubeadm has overwritten.
 */
export function withHooks(tasks: readonly Task[], vars: Variables, isControlPlane: boolean): Placed[] {
  const steps = tasks.map(stepOf);
  const effects = steps.map(({ effect }) => effect);
  const isFollowUp = (step: Step | undefined): boolean => step?.role === "support" && step.effect === undefined;
  let isInKubeadm = false;
  return tasks.flatMap((task, at) => {
    const [before, effect, after] = [effects[at - 1], effects[at], effects[at + 1]];
    const opensDrain = effect === "cordons" ? after === "drains" : effect === "drains" && before !== "cordons";
    const opensKubeadm = isControlPlane && runsKubeadm(stepOf(task));
    const closesKubeadm = (isInKubeadm || opensKubeadm) && !isFollowUp(steps[at + 1]);
    isInKubeadm = (isInKubeadm || opensKubeadm) && !closesKubeadm;
    return [
      ...(opensKubeadm ? hookTasks(vars, "kuberoll_before_control_plane") : []),
      ...(opensDrain ? hookTasks(vars, "kuberoll_before_drain") : []),
      ...(effect === "uncordons" ? hookTasks(vars, "kuberoll_before_uncordon") : []),
      { task },
      ...(closesKubeadm ? hookTasks(vars, "kuberoll_after_control_plane") : []),
      ...(effect === "drains" ? hookTasks(vars, "kuberoll_after_drain") : []),
      ...(effect === "uncordons" ? hookTasks(vars, "kuberoll_after_uncordon") : []),
    ];
  });
}

/** Facts, such as the kernel, may change during a run, and a task that reads them is still the same task. */
function argsDigest({ task, hook }: Placed, args: unknown, vars: Variables): string | undefined {
  if (args === undefined || hook || stepOf(task).role !== "task") return undefined;
  if ([...vars.wordsIn(task.args)].some(isFact)) return undefined;
  return digestOf(args);
}

interface Assessed {
  planned: PlannedTask;
  context?: PlanContext;
  isNeeded: boolean;
}

function hasWork(assessed: readonly Assessed[]): boolean {
  const own = assessed.filter(({ planned }) => !planned.hook);
  const deciding = (["upgrade", "task"] as const)
    .map((role) => own.filter(({ planned }) => planned.step.role === role))
    .find((group) => group.length > 0);
  return deciding ? deciding.some(({ isNeeded }) => isNeeded) : assessed.length > 0;
}

function isInService({ member, survey }: HostPlanInput): boolean {
  return survey.members.length > 1 && member?.node !== undefined && !member.node.spec.unschedulable;
}

/**
 * In a play that was cut short, the node is taken out again if work remains: someone may have uncordoned it since.
 * If so, that is a new drain, and the hooks around it run again.
 */
function repeatSupport(tasks: PlannedTask[], isInService: boolean): void {
  let workAhead = false;
  let uncordonAhead = false;
  const isNewDrain = isInService && tasks.some(({ step, pending }) => takesOut(step) && !pending);
  for (const planned of tasks.toReversed()) {
    const { effect, role } = planned.step;
    if (effect === "uncordons") [workAhead, uncordonAhead] = [false, planned.pending];
    else if (takesOut(planned.step)) planned.pending ||= workAhead;
    else if (effect === "settles") planned.pending ||= uncordonAhead;
    else if (planned.hook?.endsWith("_drain")) planned.pending ||= workAhead && isNewDrain;
    else if (role !== "support" && !planned.hook) workAhead ||= planned.pending;
  }
}

/** The hooks around kubeadm run whenever it does, but for opening ones that are still in force. */
function followKubeadm(
  tasks: readonly PlannedTask[],
  isBegun: boolean,
  isDone: (planned: PlannedTask) => boolean,
): void {
  const isDue = tasks.some(({ pending, step }) => pending && runsKubeadm(step));
  const hooks = tasks.filter(({ hook }) => hook?.endsWith("_control_plane"));
  const wasClosed = hooks.some((planned) => planned.hook === "kuberoll_after_control_plane" && isDone(planned));
  for (const planned of hooks) {
    if (!isBegun) planned.pending = isDue;
    else if (isDue) planned.pending ||= wasClosed;
    else planned.pending &&= planned.hook === "kuberoll_after_control_plane";
  }
}

/** What is left for a host that has gone back into service in the middle of its play. */
export function tasksLeft(tasks: readonly PlannedTask[], journal: { entries: Entries }): PlannedTask[] {
  const left = tasks.map((planned) => ({
    ...planned,
    pending: (planned.pending || planned.hook !== undefined) && doneEntry(planned.key).in(journal) === undefined,
  }));
  repeatSupport(left, true);
  return left;
}

/** Decides which of a host's tasks are still to do, and whether the play has work for it at all. */
export function planTasks(
  hostPlayKey: string,
  placed: readonly Placed[],
  context: HostPlanInput,
  onAltered: (planned: PlannedTask) => void,
): { tasks: PlannedTask[]; isDue: boolean } {
  const { unfinished } = context.survey;
  const state = hostPlayEntry(hostPlayKey).in(unfinished);
  const isObserved = placed.some(({ task }) => stepOf(task).role === "upgrade" || stepOf(task).isObserved);

  const seen = new Map<string, number>();
  const assessed: Assessed[] = [];
  let { vars } = context;
  for (const entry of placed) {
    const step = stepOf(entry.task);
    const label = `${entry.hook ?? "task"}:${entry.task.name}`;
    seen.set(label, (seen.get(label) ?? 0) + 1);
    const key = `${hostPlayKey}/${label}#${seen.get(label)}`;
    const { args, ...fate } = foresee(entry.task, step, { ...context, vars });
    const path = args === undefined ? undefined : step.localFile?.(args);
    const localFile = path === undefined ? noLocalFile : context.fileAt(path);
    const known = args !== undefined && localFile ? { ...context, args, localFile } : undefined;
    const { register } = entry.task;
    if (register) vars = vars.withResults((name) => (name === context.hostName ? { [register]: NOT_YET_KNOWN } : {}));
    const planned: PlannedTask = {
      ...entry,
      key,
      step,
      digest: argsDigest(entry, args, vars),
      pending: false,
      ...fate,
      name: entry.task.name,
      description: {},
      seconds: DEFAULT_STEP_SECONDS,
    };
    const doneWith = doneEntry(key).in(unfinished);
    if (typeof doneWith === "string" && planned.digest && doneWith !== planned.digest) onAltered(planned);
    assessed.push({
      planned,
      context: known,
      isNeeded: known ? (step.isNeeded?.(known) ?? true) : localFile !== undefined,
    });
  }
  const tasks = assessed.map(({ planned }) => planned);
  if ((state === "done" && !isObserved) || (state !== "begun" && !hasWork(assessed))) return { tasks, isDue: false };

  for (const { planned, isNeeded } of assessed) {
    const isDone = doneEntry(planned.key).in(unfinished) !== undefined;
    // The survey outranks the journal: a finished play whose result is gone is done again, but for its own tasks.
    if (planned.step.isObserved) planned.pending = isNeeded || (state === "begun" && !isDone);
    else if (state === "begun" || planned.step.role === "task") planned.pending = !isDone;
    else planned.pending = isNeeded || planned.step.role === "support";
  }
  if (state === "begun") repeatSupport(tasks, isInService(context));
  followKubeadm(tasks, state === "begun", ({ key }) => doneEntry(key).in(unfinished) !== undefined);

  for (const { planned, context: known } of assessed) {
    if (planned.step.appliesTo) planned.pending &&= planned.step.appliesTo(context);
    if (!planned.pending) continue;
    const { task, step } = planned;
    const title = known && !task.noLog && task.name === defaultName(step) ? step.title?.(known.args) : undefined;
    planned.name = title ?? renderName(task.name, context.vars);
    const description = known && !planned.isSkipped ? planned.step.describe?.(known) : undefined;
    if (description && !planned.task.noLog) planned.description = description;
    if (planned.step.check && !planned.isSkipped)
      planned.toCheck = known ?? { ...context, args: undefined, localFile: noLocalFile };
    planned.seconds = (known && planned.step.typicalSeconds?.(known)) ?? planned.seconds;
  }
  return { tasks, isDue: true };
}
