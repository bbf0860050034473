import type { Variables } from "../ansible/inventory/types.js";
import { NOT_YET_KNOWN } from "../ansible/jinja/index.js";
import { findStep } from "../steps/index.js";
import type { PlanContext, Step } from "../steps/step.js";
import { digestOf } from "../util/digest.js";
import { InputError } from "../util/errors.js";
import { isFact } from "./ansible-facts.js";
import { foresee } from "./foresee.js";
import { kubesprayPauses } from "./kubespray-pauses.js";
import { readHook } from "./playbook/hooks.js";
import type { HookName, Task } from "./playbook/types.js";
import { NoteKey, type Slot } from "./schedule-types.js";
import { renderName } from "./task-values.js";

export interface Placed {
  task: Task;
  hook?: HookName;
}

export type TurnContext = Omit<PlanContext<unknown>, "args">;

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

/** `before_drain` goes before the cordon, so that a hook that waits does not keep the node out meanwhile. */
export function withHooks(tasks: readonly Task[], vars: Variables): Placed[] {
  return tasks.flatMap((task, at) => {
    const opensDrain =
      task.step === "cordon"
        ? tasks[at + 1]?.step === "drain"
        : task.step === "drain" && tasks[at - 1]?.step !== "cordon";
    return [
      ...(opensDrain ? hookTasks(vars, "kuberoll_before_drain") : []),
      ...(task.step === "uncordon" ? hookTasks(vars, "kuberoll_before_uncordon") : []),
      { task },
      ...(task.step === "drain" ? hookTasks(vars, "kuberoll_after_drain") : []),
      ...(task.step === "uncordon" ? hookTasks(vars, "kuberoll_after_uncordon") : []),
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
  slot: Slot;
  context?: PlanContext<unknown>;
  isNeeded: boolean;
}

function hasWork(assessed: readonly Assessed[]): boolean {
  const own = assessed.filter(({ slot }) => !slot.hook);
  const deciding = (["upgrade", "task"] as const)
    .map((role) => own.filter(({ slot }) => slot.step.role === role))
    .find((group) => group.length > 0);
  return deciding ? deciding.some(({ isNeeded }) => isNeeded) : assessed.length > 0;
}

function isInService({ member, survey }: TurnContext): boolean {
  return survey.members.length > 1 && member?.node !== undefined && !member.node.spec.unschedulable;
}

/**
 * In a turn that was cut short, the node is taken out again if work remains: someone may have uncordoned it since.
 * If so, that is a new drain, and the hooks around it run again.
 */
function repeatSupport(slots: Slot[], isInService: boolean): void {
  let workAhead = false;
  let uncordonAhead = false;
  const isNewDrain =
    isInService && slots.some(({ step, pending }) => ["cordon", "drain"].includes(step.name) && !pending);
  for (const slot of slots.toReversed()) {
    const { name, role } = slot.step;
    if (name === "uncordon") [workAhead, uncordonAhead] = [false, slot.pending];
    else if (name === "cordon" || name === "drain") slot.pending ||= workAhead;
    else if (name === "settle") slot.pending ||= uncordonAhead;
    else if (slot.hook?.endsWith("_drain")) slot.pending ||= workAhead && isNewDrain;
    else if (role !== "support" && !slot.hook) workAhead ||= slot.pending;
  }
}

/** Decides which of a host's tasks are still to do, and whether it has a turn at all. */
export async function fillSlots(
  turnKey: string,
  placed: readonly Placed[],
  context: TurnContext,
  onAltered: (slot: Slot) => void,
): Promise<{ slots: Slot[]; isDue: boolean }> {
  const notes = context.survey.unfinished?.notes;
  const state = notes?.get(NoteKey.turn(turnKey));
  const isUpgrade = placed.some(({ task }) => stepOf(task).role === "upgrade");

  const seen = new Map<string, number>();
  const assessed: Assessed[] = [];
  let { vars } = context;
  for (const entry of placed) {
    const step = stepOf(entry.task);
    const label = `${entry.hook ?? "task"}:${entry.task.name}`;
    seen.set(label, (seen.get(label) ?? 0) + 1);
    const key = `${turnKey}/${label}#${seen.get(label)}`;
    const { args, ...fate } = foresee(entry.task, step, { ...context, vars });
    const known = args === undefined ? undefined : { ...context, args };
    const { register } = entry.task;
    if (register) vars = vars.withResults((name) => (name === context.hostName ? { [register]: NOT_YET_KNOWN } : {}));
    const slot: Slot = {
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
    const doneWith = notes?.get(NoteKey.done(key));
    if (typeof doneWith === "string" && slot.digest && doneWith !== slot.digest) onAltered(slot);
    assessed.push({ slot, context: known, isNeeded: known && step.isNeeded ? await step.isNeeded(known) : true });
  }
  const slots = assessed.map(({ slot }) => slot);
  if ((state === "done" && !isUpgrade) || (state !== "begun" && !hasWork(assessed))) return { slots, isDue: false };

  for (const { slot, isNeeded } of assessed) {
    const isDone = notes?.has(NoteKey.done(slot.key)) === true;
    // The survey outranks the journal: a finished turn whose result is gone is done again, but for its own tasks.
    if (state === "begun" || slot.step.role === "task") slot.pending = !isDone;
    else slot.pending = isNeeded || slot.step.role === "support";
  }
  if (state === "begun") repeatSupport(slots, isInService(context));

  for (const { slot, context: known } of assessed) {
    if (slot.step.appliesTo) slot.pending &&= slot.step.appliesTo(context);
    if (!slot.pending) continue;
    slot.name = renderName(slot.task.name, context.vars);
    const description = known && !slot.isSkipped ? await slot.step.describe?.(known) : undefined;
    if (description && !slot.task.noLog) slot.description = description;
    if (slot.step.check && !slot.isSkipped) slot.toCheck = known ?? { ...context, args: undefined };
    slot.seconds = (known && slot.step.typicalSeconds?.(known)) ?? slot.seconds;
  }
  return { slots, isDue: true };
}
