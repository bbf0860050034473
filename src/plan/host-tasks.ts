import type { Variables } from "../ansible/inventory/types.js";
import { NOT_YET_KNOWN } from "../ansible/jinja/index.js";
import type { HostOfPlay, LocalFile, PlanContext } from "../steps/context.js";
import { noLocalFile } from "../steps/context.js";
import { findStep, stoppedIn } from "../steps/index.js";
import type { Step } from "../steps/step.js";
import { defaultName, takesOut } from "../steps/step.js";
import { doneEntry, type Entries, hostPlayEntry } from "../survey/journal-entries.js";
import { groupBy } from "../util/collections.js";
import { digestOf } from "../util/digest.js";
import { InputError } from "../util/errors.js";
import { isFact } from "./ansible-facts.js";
import { foresee } from "./foresee.js";
import { kubesprayPauses } from "./kubespray-pauses.js";
import { readHook } from "./playbook/hooks.js";
import type { HookName, Play, Playbook, Task } from "./playbook/types.js";
import type { PlannedTask } from "./schedule-types.js";
import { renderName } from "./task-values.js";

export interface Placed {
  task: Task;
  hook?: HookName;
  /** For a task of `--with`. */
  guest?: {
    playbook: Playbook;
    play: Play;
    /** Its own play's, whichever play it runs in. */
    playKey: string;
    vars: Variables;
    /** It runs in a drain of the main playbook's. */
    isCarried: boolean;
  };
  /** One of several in a row, of which the first that changes anything serves for the rest. */
  isShared?: boolean;
}

export interface HostPlanInput extends HostOfPlay {
  vars: Variables;
  /** What a host will have registered before the play. */
  resultsOf(hostName: string): Record<string, unknown>;
  /** Undefined for a file that has yet to be read. */
  fileAt(path: string, guest: Playbook | undefined): LocalFile | undefined;
}

const DEFAULT_STEP_SECONDS = 2;

export function stepOf(task: Task): Step {
  const step = findStep(task.step);
  if (!step) throw new InputError(`${task.source}: there is no step named ${task.step}`);
  if (task.inService && step.inService) return step.inService;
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
export function withHooks(tasks: readonly Placed[], vars: Variables, isControlPlane: boolean): Placed[] {
  const steps = tasks.map(({ task }) => stepOf(task));
  const effects = steps.map(({ effect }) => effect);
  const isFollowUp = (step: Step | undefined): boolean => step?.role === "support" && step.effect === undefined;
  let isInKubeadm = false;
  return tasks.flatMap((placed, at) => {
    const [before, effect, after] = [effects[at - 1], effects[at], effects[at + 1]];
    const opensDrain = effect === "cordons" ? after === "drains" : effect === "drains" && before !== "cordons";
    const opensKubeadm = isControlPlane && runsKubeadm(stepOf(placed.task));
    const closesKubeadm = (isInKubeadm || opensKubeadm) && !isFollowUp(steps[at + 1]);
    isInKubeadm = (isInKubeadm || opensKubeadm) && !closesKubeadm;
    return [
      ...(opensKubeadm ? hookTasks(vars, "kuberoll_before_control_plane") : []),
      ...(opensDrain ? hookTasks(vars, "kuberoll_before_drain") : []),
      ...(effect === "uncordons" ? hookTasks(vars, "kuberoll_before_uncordon") : []),
      placed,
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
  vars: Variables;
  isNeeded: boolean;
}

function hasWork(assessed: readonly Assessed[]): boolean {
  const own = assessed.filter(({ planned }) => !planned.hook);
  const deciding = (["upgrade", "task"] as const)
    .map((role) => own.filter(({ planned }) => planned.step.role === role))
    .find((group) => group.length > 0);
  return deciding ? deciding.some(({ isNeeded }) => isNeeded) : assessed.length > 0;
}

/** Of each playbook whose tasks the drain has taken, all or none: a reboot may be needed only after the task before it. */
function carriedWork(assessed: readonly Assessed[], wasReached: (it: Assessed) => boolean): PlannedTask[] {
  const carried = assessed.filter(({ planned }) => planned.guest?.isCarried);
  const playbooks = [...groupBy(carried, ({ planned }) => planned.guest?.playbook).values()];
  return playbooks.flatMap((tasks) =>
    tasks.some(wasReached) || hasWork(tasks) ? tasks.map(({ planned }) => planned) : [],
  );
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
  playKey: string,
  placed: readonly Placed[],
  context: HostPlanInput,
  onAltered: (planned: PlannedTask) => void,
): { tasks: PlannedTask[]; isDue: boolean } {
  const {
    hostName,
    survey: { unfinished },
  } = context;
  const state = hostPlayEntry(`${playKey}/${hostName}`).in(unfinished);
  const isDone = ({ key }: PlannedTask): boolean => doneEntry(key).in(unfinished) !== undefined;
  const isObserved = placed.some(
    ({ task, guest }) => !guest?.isCarried && (stepOf(task).role === "upgrade" || stepOf(task).isObserved),
  );

  const seen = new Map<string, number>();
  const assessed: Assessed[] = [];
  let registered = context.resultsOf(hostName);
  for (const entry of placed) {
    const { task, hook, guest } = entry;
    const step = stepOf(task);
    const [owner, label] = [guest?.playKey ?? playKey, `${hook ?? "task"}:${task.name}`];
    const count = (seen.get(owner + label) ?? 0) + 1;
    seen.set(owner + label, count);
    const keyOn = (name: string): string => `${owner}/${name}/${label}#${count}`;
    const key = keyOn(hostName);
    const own = registered;
    const vars = (guest ?? context).vars.withResults((name) => (name === hostName ? own : context.resultsOf(name)));
    const { args, ...fate } = foresee(task, step, { ...context, vars });
    const path = args === undefined ? undefined : step.localFile?.(args);
    const localFile = path === undefined ? noLocalFile : context.fileAt(path, guest?.playbook);
    const known = args !== undefined && localFile ? { ...context, args, localFile } : undefined;
    if (task.register) registered = { ...registered, [task.register]: NOT_YET_KNOWN };
    const planned: PlannedTask = {
      ...entry,
      key,
      keyOn,
      step,
      digest: argsDigest(entry, args, vars),
      pending: false,
      ...fate,
      name: task.name,
      description: {},
      seconds: DEFAULT_STEP_SECONDS,
    };
    const doneWith = doneEntry(key).in(unfinished);
    if (typeof doneWith === "string" && planned.digest && doneWith !== planned.digest) onAltered(planned);
    assessed.push({
      planned,
      context: known,
      vars,
      isNeeded: known ? (step.isNeeded?.(known) ?? true) : localFile !== undefined,
    });
  }
  const tasks = assessed.map(({ planned }) => planned);
  const isBegun = state === "begun";
  const wasReached = ({ planned }: Assessed): boolean =>
    planned.step.role !== "support" &&
    !planned.hook &&
    (isDone(planned) || (isBegun && planned.step === stoppedIn(context.survey, hostName)));
  const carried = new Set(
    state === "done" ? [] : carriedWork(assessed, wasReached).filter((planned) => !isDone(planned)),
  );
  const isOver = state === "done" && !isObserved;
  const own = assessed.filter(({ planned }) => !planned.guest?.isCarried);
  // A play may have been begun for the tasks of `--with` alone.
  const hasOwnWork = (isBegun && (own.length === assessed.length || own.some(wasReached))) || (!isOver && hasWork(own));
  if (!isBegun && !hasOwnWork && carried.size === 0) return { tasks, isDue: false };

  for (const { planned, isNeeded } of assessed) {
    const { step, hook, guest } = planned;
    if (guest?.isCarried) planned.pending = carried.has(planned);
    // The survey outranks the journal: a finished play whose result is gone is done again, but for its own tasks.
    else if (step.isObserved) planned.pending = isNeeded || (isBegun && !isDone(planned));
    else if (isBegun || step.role === "task")
      planned.pending = !isDone(planned) && (hasOwnWork || hook !== undefined || step.role === "support");
    else planned.pending = isNeeded || step.role === "support";
  }
  if (isBegun) repeatSupport(tasks, isInService(context));
  followKubeadm(tasks, isBegun, isDone);

  for (const { planned, context: known, vars } of assessed) {
    if (planned.step.appliesTo) planned.pending &&= planned.step.appliesTo(context);
    if (!planned.pending) continue;
    const { task, step } = planned;
    const title = known && !task.noLog && task.name === defaultName(step) ? step.title?.(known.args) : undefined;
    planned.name = title ?? renderName(task.name, vars);
    const description = known && !planned.isSkipped ? planned.step.describe?.(known) : undefined;
    if (description && !planned.task.noLog) planned.description = description;
    if (planned.isShared)
      planned.description = { detail: [description?.detail, "one serves them all"].filter(Boolean).join("; ") };
    if (planned.step.check && !planned.isSkipped)
      planned.toCheck = known ?? { ...context, args: undefined, localFile: noLocalFile };
    const [{ nodeAfter }, { member }] = [step, context];
    if (known && nodeAfter && member?.facts && planned.isSureToRun) {
      const { facts } = member;
      planned.nodeAfter = (node) => nodeAfter({ ...known, member: { ...member, facts: { ...facts, node } } });
    }
    planned.seconds = (known && planned.step.typicalSeconds?.(known)) ?? planned.seconds;
  }
  return { tasks, isDue: true };
}
