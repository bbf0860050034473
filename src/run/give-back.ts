import { cordonNode, isTakenOut } from "../kube/marks.js";
import type { HookName } from "../plan/playbook/types.js";
import { NoteKey, type Slot, type Turn, willRun } from "../plan/schedule-types.js";
import { returnToService } from "../steps/node/node-state.js";
import { StepError } from "../steps/step.js";
import type { Member } from "../survey/types.js";
import { DISTURBED_NOTE } from "../survey/unfinished.js";
import { SECOND } from "../util/duration.js";
import { InputError, messageOf } from "../util/errors.js";
import type { Run, Tools } from "./context.js";
import type { Journal } from "./journal.js";
import { BRIEF_TIMEOUT_MS } from "./left-cordoned.js";
import { LockLostError } from "./lock.js";

/** What becomes of a node whose turn stops early. Opening hooks set something up, such as Ceph's `noout`; closing ones undo it. */

const OPENING: readonly (HookName | undefined)[] = ["kuberoll_before_drain", "kuberoll_after_drain"];
/** How long a run that is stopping waits for the API. */
const STOPPING_TIMEOUTS = { readyTimeoutMs: 60 * SECOND, reconnectTimeoutMs: 60 * SECOND };

/** The notes that make a later run do these tasks again, as new attempts. */
export function forgotten(journal: Journal, slots: readonly Slot[]): Record<string, unknown> {
  return Object.fromEntries(
    slots.flatMap(({ key }) => [
      [NoteKey.done(key), undefined],
      [NoteKey.attempt(key), (journal.get<number>(NoteKey.attempt(key)) ?? 0) + 1],
    ]),
  );
}

function partingApi(run: Run, { name }: Member): Tools["api"] {
  return run.tools({ hostName: name, settings: STOPPING_TIMEOUTS, mustStop: () => false }).api;
}

/** The stretch of a turn that `slot` lies in. Each ends with an uncordon and the hooks that follow it. */
function stretchAround({ slots }: Turn, slot: Slot): Slot[] {
  const follows = (at: number): boolean => slots[at]?.hook === "kuberoll_after_uncordon";
  const ends = (at: number): boolean => (slots[at]?.step.effect === "uncordons" || follows(at)) && !follows(at + 1);
  const at = slots.indexOf(slot);
  const last = slots.findIndex((_, index) => index >= at && ends(index));
  return slots.slice(slots.findLastIndex((_, index) => index < at && ends(index)) + 1, last < 0 ? undefined : last + 1);
}

/**
 * Returns the closing hooks to run now, under names of their own: the turn's real uncordon is still to come.
 * That is recorded first, so that whatever becomes of them, a new drain begins with the opening hooks.
 */
async function closingHooks({ journal }: Run, turn: Turn, stoppedAt: Slot, isOut: boolean): Promise<Slot[]> {
  const stretch = stretchAround(turn, stoppedAt);
  const hooks = stretch.filter(({ hook }) => hook);
  const isDone = ({ key }: Slot): boolean => journal.get(NoteKey.done(key)) !== undefined;
  const isOpen = (isOut || hooks.some(isDone)) && !stretch.some((it) => it.step.effect === "uncordons" && isDone(it));
  if (!isOpen || hooks.length === 0) return [];
  const round = (journal.get<number>(NoteKey.givenBack(turn.key)) ?? 0) + 1;
  const closing = hooks.filter((it) => !OPENING.includes(it.hook) && !isDone(it));
  await journal.update({ ...forgotten(journal, hooks.filter(isDone)), [NoteKey.givenBack(turn.key)]: round });
  return closing.map((it) => ({ ...it, key: `${it.key}/given-back-${round}` }));
}

/** Where a turn stopped, and whether its node was out of service already when the turn began. */
export interface Stop {
  at: Slot | undefined;
  wasOut: boolean;
}

/** The node is judged first if an earlier turn or run has had it, or an `after_drain` hook, which may do anything. */
async function requireHealth(run: Run, turn: Turn, member: Member, { at, wasOut }: Stop): Promise<void> {
  const reached = at
    ? stretchAround(turn, at).filter((slot) => turn.slots.indexOf(slot) <= turn.slots.indexOf(at))
    : [];
  if (!wasOut && !reached.some(({ hook }) => hook === "kuberoll_after_drain")) return;
  const settings = { ...STOPPING_TIMEOUTS, readyTimeoutMs: BRIEF_TIMEOUT_MS };
  try {
    await run.watch.awaitReturn(
      run.tools({ hostName: member.name, settings, mustStop: () => false }),
      member,
      undefined,
    );
  } catch (error) {
    if (error instanceof StepError) await run.journal.notes(NoteKey.turnNotes(turn.key)).set(DISTURBED_NOTE, true);
    throw error;
  }
}

/** For a node that is still as it was. A `before_uncordon` hook that fails keeps it cordoned. */
export async function giveBack(
  run: Run,
  turn: Turn,
  member: Member,
  stop: Stop,
  runHook: (slot: Slot) => Promise<void>,
): Promise<void> {
  // A resumed run may pass through earlier plays, such as the downloads, while a later turn still has the node out.
  if (stop.wasOut && !willRun(turn, "uncordons")) return;
  const isOut = run.takenOut.has(member.nodeName);
  const closing = stop.at ? await closingHooks(run, turn, stop.at, isOut) : [];
  async function runAll(hook: HookName, mayFail: (error: unknown) => boolean): Promise<void> {
    for (const slot of closing.filter((it) => it.hook === hook)) {
      await runHook(slot).catch((error: unknown) => {
        if (!mayFail(error)) throw error;
        reportLooseEnd(run, member, `its hook "${slot.name}" was not done: ${messageOf(error)}`);
      });
    }
  }
  // A template fails if it needs the result of an opening hook that was never reached, and then has nothing to undo.
  await runAll("kuberoll_before_uncordon", (error) => error instanceof InputError);
  if (isOut) await requireHealth(run, turn, member, stop);
  const runNotes = run.journal.notes(NoteKey.runNotes);
  if (isOut) await returnToService({ api: partingApi(run, member), cluster: run.cluster, runNotes }, member);
  run.takenOut.delete(member.nodeName);
  await runAll("kuberoll_after_uncordon", (error) => !(error instanceof LockLostError));
}

export function reportLooseEnd(run: Run, { name }: Member, what: string): void {
  run.looseEnds.push(`As ${name} was left, ${what}`);
  run.emit({ type: "notice", level: "warning", host: name, message: `As it was left, ${what}` });
}

/** For a node that is not. Something else may have uncordoned it meanwhile. */
export async function keepOut(run: Run, member: Member): Promise<void> {
  const node = run.cluster.node(member.nodeName);
  if (!node || !isTakenOut(node) || node.spec.unschedulable) return;
  const cordoned = await cordonNode(partingApi(run, member), member.nodeName, run.id);
  if (cordoned) run.cluster.observeNode(cordoned);
}
