import type { Survey } from "../survey/types.js";
import { NoteKey, type Schedule, type ScheduledPlay, type Slot, type Turn } from "./schedule-types.js";
import { wordsOf } from "./task-values.js";

/** The finished `no_log` tasks whose results a task that is still to do may read. */
function lostAndNeeded(turns: readonly Turn[], notes: ReadonlyMap<string, unknown>): Set<Slot> {
  const places = turns.flatMap((turn) => turn.slots.map((slot) => ({ turn, slot })));
  const lost = new Set<Slot>();
  if (!places.some(({ slot }) => slot.task.noLog && slot.task.register)) return lost;
  const fromAnyHost = new Set<string>();
  const fromOwnHost = new Map(turns.map(({ hostName }) => [hostName, new Set<string>()]));
  function readBy(turn: Turn, { task }: Slot): Set<string> {
    const words = wordsOf(task, turn.vars);
    if (words.has("hostvars")) for (const word of words) fromAnyHost.add(word);
    return words;
  }
  for (const { turn, slot } of places) if (slot.pending) readBy(turn, slot);
  for (const { turn, slot } of places.toReversed()) {
    const { noLog, register = "" } = slot.task;
    const needed = fromOwnHost.get(turn.hostName) ?? new Set();
    const isDone = !slot.pending && notes.has(NoteKey.done(slot.key));
    if (isDone && noLog && (needed.has(register) || fromAnyHost.has(register))) lost.add(slot);
    if (slot.pending || lost.has(slot)) for (const word of readBy(turn, slot)) needed.add(word);
    if (slot.pending || isDone) needed.delete(register);
  }
  return lost;
}

/**
 * The journal never holds a `no_log` result, so a resumed run first repeats the tasks whose results it still needs.
 * `everyTurn` has each play's finished turns too.
 */
export function playsForLostResults(
  schedule: Schedule,
  everyTurn: ReadonlyMap<string, Turn[]>,
  { unfinished, epoch }: Survey,
): Schedule {
  const turnsOf = ({ key }: ScheduledPlay): Turn[] => everyTurn.get(key) ?? [];
  const lost = unfinished ? lostAndNeeded(schedule.flatMap(turnsOf), unfinished.notes) : new Set<Slot>();
  // New names in the journal, and so new jobs on the hosts.
  const again = (key: string): string => `again-${epoch}/${key}`;
  const repeated = (turn: Turn): Turn => ({
    ...turn,
    key: again(turn.key),
    slots: turn.slots.map((slot) => ({ ...slot, key: again(slot.key), hook: undefined, pending: lost.has(slot) })),
    begun: false,
    isRepeat: true,
  });
  return schedule.flatMap((play) => {
    const turns = turnsOf(play).filter(({ slots }) => slots.some((slot) => lost.has(slot)));
    if (turns.length === 0) return [];
    const name = `${play.name}: get its no_log results again`;
    const batches = [{ turns: turns.map(repeated), width: turns.length }];
    return { key: again(play.key), name, version: play.version, disruptive: false, batches };
  });
}
