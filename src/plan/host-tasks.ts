import type { Variables } from "../ansible/inventory/types.js";
import { NOT_YET_KNOWN } from "../ansible/jinja/index.js";
import type { HostOfPlay, LocalFile, PlanContext } from "../steps/context.js";
import { noLocalFile } from "../steps/context.js";
import { findStep } from "../steps/index.js";
import { defaultName, runsKubeadm, type Step } from "../steps/step.js";
import { doneEntry } from "../survey/journal-entries.js";
import { getOrSet } from "../util/collections.js";
import { digestOf } from "../util/digest.js";
import { InputError } from "../util/errors.js";
import { isFact } from "./ansible-facts.js";
import { foresee } from "./foresee.js";
import { kubesprayPauses } from "./kubespray-pauses.js";
import { type Assessed, markPending } from "./pending.js";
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

/** Decides which of a host's tasks are still to do, and whether the play has work for it at all. */
export function planTasks(
  playKey: string,
  placed: readonly Placed[],
  context: HostPlanInput,
  onAltered: (planned: PlannedTask) => void,
): { tasks: PlannedTask[]; isDue: boolean } {
  const { hostName, survey } = context;
  const seen = new Map<string, number>();
  const assessed: (Assessed & { context?: PlanContext; knownArgs?: Record<string, unknown>; vars: Variables })[] = [];
  const registered = { ...context.resultsOf(hostName) };
  // Variables remember what they have rendered, so tasks share them until one registers a result.
  const expecting = new Map<Variables, Variables>();
  for (const entry of placed) {
    const { task, hook, guest } = entry;
    const step = stepOf(task);
    const [owner, label] = [guest?.playKey ?? playKey, `${hook ?? "task"}:${task.name}`];
    const count = (seen.get(owner + label) ?? 0) + 1;
    seen.set(owner + label, count);
    const keyOn = (name: string): string => `${owner}/${name}/${label}#${count}`;
    const key = keyOn(hostName);
    const base = (guest ?? context).vars;
    const vars = getOrSet(expecting, base, () =>
      base.withResults((name) => (name === hostName ? registered : context.resultsOf(name))),
    );
    const { args, knownArgs, ...fate } = foresee(task, step, { ...context, vars });
    const path = args === undefined ? undefined : step.localFile?.(args);
    const localFile = path === undefined ? noLocalFile : context.fileAt(path, guest?.playbook);
    const known = args !== undefined && localFile ? { ...context, args, localFile } : undefined;
    const { register } = task;
    if (register) {
      registered[register] = NOT_YET_KNOWN;
      expecting.clear();
    }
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
    const doneWith = doneEntry(key).in(survey.unfinished);
    if (typeof doneWith === "string" && planned.digest && doneWith !== planned.digest) onAltered(planned);
    assessed.push({
      planned,
      context: known,
      knownArgs,
      vars,
      isNeeded: known ? (step.isNeeded?.(known) ?? true) : localFile !== undefined,
    });
  }
  const tasks = assessed.map(({ planned }) => planned);
  if (!markPending(assessed, `${playKey}/${hostName}`, context)) return { tasks, isDue: false };

  for (const { planned, context: known, knownArgs, vars } of assessed) {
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
      planned.toCheck = known ?? { ...context, args: undefined, knownArgs, localFile: noLocalFile };
    const [{ nodeAfter }, { member }] = [step, context];
    if (known && nodeAfter && member?.facts && planned.isSureToRun) {
      const { facts } = member;
      planned.nodeAfter = (node) => nodeAfter({ ...known, member: { ...member, facts: { ...facts, node } } });
    }
    planned.seconds = (known && planned.step.typicalSeconds?.(known)) ?? planned.seconds;
  }
  return { tasks, isDue: true };
}
