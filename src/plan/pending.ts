import type { HostOfPlay } from "../steps/context.js";
import { stoppedIn } from "../steps/index.js";
import { runsKubeadm, takesOut } from "../steps/step.js";
import { doneEntry, type Entries, hostPlayEntry } from "../survey/journal-entries.js";
import { groupBy } from "../util/collections.js";
import type { PlannedTask } from "./schedule-types.js";
/** Which of a host's tasks in a play are still to do, by the survey and the journal. */

export interface Assessed {
  planned: PlannedTask;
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

function isInService({ member, survey }: HostOfPlay): boolean {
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

/** Sets each task's `pending`, and returns whether the play has work for the host at all. */
export function markPending(assessed: readonly Assessed[], hostPlayKey: string, context: HostOfPlay): boolean {
  const { hostName, survey } = context;
  const state = hostPlayEntry(hostPlayKey).in(survey.unfinished);
  const isDone = ({ key }: PlannedTask): boolean => doneEntry(key).in(survey.unfinished) !== undefined;
  const tasks = assessed.map(({ planned }) => planned);
  const isBegun = state === "begun";
  const wasReached = ({ planned }: Assessed): boolean =>
    planned.step.role !== "support" &&
    !planned.hook &&
    (isDone(planned) || (isBegun && planned.step === stoppedIn(survey, hostName)));
  const carried = new Set(
    state === "done" ? [] : carriedWork(assessed, wasReached).filter((planned) => !isDone(planned)),
  );
  const own = assessed.filter(({ planned }) => !planned.guest?.isCarried);
  const isOver = state === "done" && !own.some(({ planned: { step } }) => step.role === "upgrade" || step.isObserved);
  // A play may have been begun for the tasks of `--with` alone.
  const hasOwnWork = (isBegun && (own.length === assessed.length || own.some(wasReached))) || (!isOver && hasWork(own));
  if (!isBegun && !hasOwnWork && carried.size === 0) return false;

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
  return true;
}
