import { cordonNode, isTakenOut } from "../kube/marks.js";
import type { HookName } from "../plan/playbook/types.js";
import { type HostPlay, type PlannedTask, willRun } from "../plan/schedule-types.js";
import { stepJournal } from "../steps/journal.js";
import { returnToService } from "../steps/node/shared.js";
import { runsKubeadm } from "../steps/step.js";
import { CHANGED, doneEntry } from "../survey/journal-entries.js";
import type { Member } from "../survey/types.js";
import { SECOND } from "../util/duration.js";
import { InputError, messageOf } from "../util/errors.js";
import type { Run, Tools } from "./context.js";
import { forgotten, givenBackEntry } from "./entries.js";
import { judgeBriefly } from "./left-cordoned.js";
import { LockLostError } from "./lock.js";

/** What becomes of a node whose play stops early. Opening hooks set something up, such as Ceph's `noout`; closing ones undo it. */

const OPENING: readonly (HookName | undefined)[] = [
  "kuberoll_before_drain",
  "kuberoll_after_drain",
  "kuberoll_before_control_plane",
];
const AROUND_KUBEADM: typeof OPENING = ["kuberoll_before_control_plane", "kuberoll_after_control_plane"];
/** How long a run that is stopping waits for the API. */
const STOPPING_TIMEOUTS = { readyTimeoutMs: 60 * SECOND, reconnectTimeoutMs: 60 * SECOND };

function partingApi(run: Run, { name }: Member): Tools["api"] {
  return run.tools({ hostName: name, settings: STOPPING_TIMEOUTS, mustStop: () => false }).api;
}

/** The stretch of a play that a task lies in. Each ends with an uncordon and the hooks that follow it. */
function stretchAround({ tasks }: HostPlay, planned: PlannedTask): PlannedTask[] {
  const follows = (at: number): boolean => tasks[at]?.hook === "kuberoll_after_uncordon";
  const ends = (at: number): boolean => (tasks[at]?.step.effect === "uncordons" || follows(at)) && !follows(at + 1);
  const at = tasks.indexOf(planned);
  const last = tasks.findIndex((_, index) => index >= at && ends(index));
  return tasks.slice(tasks.findLastIndex((_, index) => index < at && ends(index)) + 1, last < 0 ? undefined : last + 1);
}

/**
 * Returns the closing hooks to run now, under names of their own: the play's real ones are still to come.
 * That is recorded first, so that whatever becomes of them, the next attempt begins with the opening hooks.
 */
async function closingAmong(
  { journal }: Run,
  hostPlay: HostPlay,
  hooks: readonly PlannedTask[],
): Promise<PlannedTask[]> {
  const isDone = ({ key }: PlannedTask): boolean => doneEntry(key).in(journal) !== undefined;
  const round = (givenBackEntry(hostPlay.key).in(journal) ?? 0) + 1;
  const closing = hooks.filter((it) => !OPENING.includes(it.hook) && !isDone(it));
  await journal.update(...forgotten(journal, hooks.filter(isDone)), givenBackEntry(hostPlay.key).to(round));
  return closing.map((it) => ({ ...it, key: `${it.key}/given-back-${round}` }));
}

async function closingDrainHooks(
  run: Run,
  hostPlay: HostPlay,
  stoppedAt: PlannedTask,
  isOut: boolean,
): Promise<PlannedTask[]> {
  const stretch = stretchAround(hostPlay, stoppedAt);
  const hooks = stretch.filter(({ hook }) => hook && !AROUND_KUBEADM.includes(hook));
  const isDone = ({ key }: PlannedTask): boolean => doneEntry(key).in(run.journal) !== undefined;
  const isOpen = (isOut || hooks.some(isDone)) && !stretch.some((it) => it.step.effect === "uncordons" && isDone(it));
  if (!isOpen || hooks.length === 0) return [];
  return closingAmong(run, hostPlay, hooks);
}

/** For a control plane that stops after an opening hook, and before its kubeadm. */
async function closingKubeadmHooks(run: Run, hostPlay: HostPlay): Promise<PlannedTask[]> {
  const done = hostPlay.tasks.filter(({ key }) => doneEntry(key).in(run.journal) !== undefined);
  if (!done.some(({ hook }) => hook === "kuberoll_before_control_plane") || done.some(({ step }) => runsKubeadm(step)))
    return [];
  return closingAmong(
    run,
    hostPlay,
    hostPlay.tasks.filter(({ hook }) => AROUND_KUBEADM.includes(hook)),
  );
}

/** Where a play stopped, and whether its node was out of service already when it began. */
export interface Stop {
  at: PlannedTask | undefined;
  wasOut: boolean;
}

/** The node is judged first if an earlier play or run has had it, or an `after_drain` hook, which may do anything. */
async function requireHealth(run: Run, hostPlay: HostPlay, member: Member, { at, wasOut }: Stop): Promise<void> {
  const reached = at
    ? stretchAround(hostPlay, at).filter((planned) => hostPlay.tasks.indexOf(planned) <= hostPlay.tasks.indexOf(at))
    : [];
  if (!wasOut && !reached.some(({ hook }) => hook === "kuberoll_after_drain")) return;
  const sickness = await judgeBriefly(run, run.watch, member, undefined, () => false, STOPPING_TIMEOUTS);
  if (!sickness) return;
  await run.journal.update(CHANGED.of(hostPlay.key).to(true));
  throw sickness;
}

/**
 * For a node that is still as it was. A `before_uncordon` hook that fails keeps it cordoned.
 * Returns whether it is back, with every closing hook done that had anything to undo.
 */
export async function giveBack(
  run: Run,
  hostPlay: HostPlay,
  member: Member,
  stop: Stop,
  runHook: (planned: PlannedTask) => Promise<void>,
): Promise<boolean> {
  const closing = await closingKubeadmHooks(run, hostPlay);
  let isWhole = true;
  async function runAll(hook: HookName, mayFail: (error: unknown) => boolean): Promise<void> {
    for (const planned of closing.filter((it) => it.hook === hook)) {
      await runHook(planned).catch((error: unknown) => {
        if (!mayFail(error)) throw error;
        isWhole &&= error instanceof InputError;
        reportLooseEnd(run, member, `its hook "${planned.name}" was not done: ${messageOf(error)}`);
      });
    }
  }
  const isOwnFailure = (error: unknown): boolean => !(error instanceof LockLostError);
  await runAll("kuberoll_after_control_plane", isOwnFailure);
  // A resumed run may pass through earlier plays, such as the downloads, while a later one still has the node out.
  if (stop.wasOut && !willRun(hostPlay, "uncordons")) return false;
  const isOut = run.takenOut.has(member.nodeName);
  if (stop.at) closing.push(...(await closingDrainHooks(run, hostPlay, stop.at, isOut)));
  // A template fails if it needs the result of an opening hook that was never reached, and then has nothing to undo.
  await runAll("kuberoll_before_uncordon", (error) => error instanceof InputError);
  if (isOut) await requireHealth(run, hostPlay, member, stop);
  if (isOut)
    await returnToService(
      { api: partingApi(run, member), cluster: run.cluster, journal: stepJournal(run.journal) },
      member,
    );
  run.takenOut.delete(member.nodeName);
  await runAll("kuberoll_after_uncordon", isOwnFailure);
  return isWhole;
}

export function reportLooseEnd(run: Run, { name }: Member, what: string): void {
  run.looseEnds.push(`As ${name} was left, ${what}`);
  run.emit({ type: "notice", level: "warning", host: name, message: `As it was left, ${what}` });
}

/** For a node that is not. Something else may have uncordoned it meanwhile. */
export async function keepOut(run: Run, { tasks }: HostPlay, member: Member): Promise<void> {
  const isOwed = ({ pending, hook, key }: PlannedTask): boolean =>
    pending && hook === "kuberoll_after_control_plane" && !doneEntry(key).in(run.journal);
  if (tasks.some(isOwed))
    reportLooseEnd(
      run,
      member,
      "kuberoll_after_control_plane was not done. The same command runs it, once kubeadm has finished.",
    );
  const node = run.cluster.node(member.nodeName);
  if (!node || !isTakenOut(node) || node.spec.unschedulable) return;
  const cordoned = await cordonNode(partingApi(run, member), member.nodeName, run.id);
  if (cordoned) run.cluster.observeNode(cordoned);
}
