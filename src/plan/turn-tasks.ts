import type { Variables } from "../inventory/types.js";
import { readHook } from "../playbook/hooks.js";
import type { HookName, Task } from "../playbook/types.js";
import { findStep } from "../steps/index.js";
import type { PlanContext, Step } from "../steps/step.js";
import { digestOf } from "../util/digest.js";
import { InputError } from "../util/errors.js";
import { NoteKey, type Slot } from "./schedule-types.js";

export interface Placed {
  task: Task;
  hook?: HookName;
}

export type TurnContext = Omit<PlanContext<unknown>, "args">;

const DEFAULT_STEP_SECONDS = 2;

export function stepOf(task: Task): Step {
  const step = findStep(task.step);
  if (!step) throw new InputError(`${task.source}: there is no step named ${task.step}`);
  return step;
}

export function hookTasks(vars: Variables, hook: HookName): Placed[] {
  return readHook(vars, hook).map((task) => ({ task, hook }));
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

/** Names the task in an error about one of its templates. */
export function inTask<T>({ source }: Task, render: () => T): T {
  try {
    return render();
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${source}: ${error.message}`, error) : error;
  }
}

export function renderArgs(task: Task, step: Step, vars: Variables, hostName: string): unknown {
  const parsed = step.args.safeParse(
    Object.keys(task.args).length > 0 ? inTask(task, () => vars.render(task.args)) : {},
  );
  if (parsed.success) return parsed.data;
  throw new InputError(`${task.source}: ${step.name} has wrong arguments for ${hostName}`, {
    details: parsed.error.issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": ")),
    fix: "Correct the task, or the variables that it uses.",
  });
}

export function renderName(task: Task, vars: Variables): string {
  try {
    return task.name.includes("{") ? String(vars.render(task.name)) : task.name;
  } catch {
    // As in Ansible, a name that cannot be rendered is shown as written.
    return task.name;
  }
}

/** Undefined when the arguments cannot be known until the task is reached. */
function planContext(
  { task }: Placed,
  step: Step,
  context: TurnContext,
  registered: readonly string[],
): PlanContext<unknown> | undefined {
  try {
    return { ...context, args: renderArgs(task, step, context.vars, context.hostName) };
  } catch (error) {
    const written = JSON.stringify(task.args);
    if (task.when.length > 0 || registered.some((name) => written.includes(name))) return undefined;
    throw error;
  }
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

/** Decides which of a host's tasks are still to do. Returns nothing if it has no turn. */
export async function fillSlots(
  turnKey: string,
  placed: readonly Placed[],
  context: TurnContext,
  registered: readonly string[],
  onAltered: (slot: Slot) => void,
): Promise<Slot[] | undefined> {
  const notes = context.survey.unfinished?.notes;
  const state = notes?.get(NoteKey.turn(turnKey));
  const isUpgrade = placed.some(({ task }) => stepOf(task).role === "upgrade");

  const seen = new Map<string, number>();
  const assessed: Assessed[] = [];
  for (const entry of placed) {
    const step = stepOf(entry.task);
    const label = `${entry.hook ?? "task"}:${entry.task.name}`;
    seen.set(label, (seen.get(label) ?? 0) + 1);
    const key = `${turnKey}/${label}#${seen.get(label)}`;
    const known = planContext(entry, step, context, registered);
    const slot: Slot = {
      ...entry,
      key,
      step,
      digest: known && step.role === "task" && !entry.hook ? digestOf(known.args) : undefined,
      pending: true,
      name: entry.task.name,
      description: {},
      seconds: DEFAULT_STEP_SECONDS,
    };
    const doneWith = notes?.get(NoteKey.done(key));
    if (typeof doneWith === "string" && slot.digest && doneWith !== slot.digest) onAltered(slot);
    assessed.push({ slot, context: known, isNeeded: known && step.isNeeded ? await step.isNeeded(known) : true });
  }
  if (state === "done" && !isUpgrade) return undefined;
  if (state !== "begun" && !hasWork(assessed)) return undefined;

  for (const { slot, isNeeded } of assessed) {
    const isDone = notes?.has(NoteKey.done(slot.key)) === true;
    // The survey outranks the journal: a finished turn whose result is gone is done again, but for its own tasks.
    if (state === "begun" || slot.step.role === "task") slot.pending = !isDone;
    else slot.pending = isNeeded || slot.step.role === "support";
  }
  if (state === "begun")
    repeatSupport(
      assessed.map(({ slot }) => slot),
      isInService(context),
    );

  for (const { slot, context: known } of assessed) {
    if (slot.step.appliesTo) slot.pending &&= slot.step.appliesTo(context);
    if (!slot.pending) continue;
    slot.name = renderName(slot.task, context.vars);
    slot.description = (known && (await slot.step.describe?.(known))) ?? {};
    slot.seconds = (known && slot.step.typicalSeconds?.(known)) ?? slot.seconds;
  }
  return assessed.map(({ slot }) => slot);
}
