import type { UnfinishedRun } from "../survey/journal.js";
import { doneEntry } from "../survey/journal-entries.js";
import type { Survey } from "../survey/types.js";
import type { HostPlay, PlannedTask, Schedule, ScheduledPlay } from "./schedule-types.js";
import { wordsOf } from "./task-values.js";

/** The finished `no_log` tasks whose results a task that is still to do may read. */
function lostAndNeeded(hostPlays: readonly HostPlay[], unfinished: UnfinishedRun): Set<PlannedTask> {
  const places = hostPlays.flatMap((hostPlay) => hostPlay.tasks.map((planned) => ({ hostPlay, planned })));
  const lost = new Set<PlannedTask>();
  if (!places.some(({ planned }) => planned.task.noLog && planned.task.register)) return lost;
  const fromAnyHost = new Set<string>();
  const fromOwnHost = new Map(hostPlays.map(({ hostName }) => [hostName, new Set<string>()]));
  function readBy(hostPlay: HostPlay, { task, guest }: PlannedTask): Set<string> {
    const words = wordsOf(task, (guest ?? hostPlay).vars);
    if (words.has("hostvars")) for (const word of words) fromAnyHost.add(word);
    return words;
  }
  for (const { hostPlay, planned } of places) if (planned.pending) readBy(hostPlay, planned);
  for (const { hostPlay, planned } of places.toReversed()) {
    const { noLog, register = "" } = planned.task;
    const needed = fromOwnHost.get(hostPlay.hostName) ?? new Set();
    const isDone = !planned.pending && doneEntry(planned.key).in(unfinished) !== undefined;
    if (isDone && noLog && (needed.has(register) || fromAnyHost.has(register))) lost.add(planned);
    if (planned.pending || lost.has(planned)) for (const word of readBy(hostPlay, planned)) needed.add(word);
    if (planned.pending || isDone) needed.delete(register);
  }
  return lost;
}

/**
 * The journal never holds a `no_log` result, so a resumed run first repeats the tasks whose results it still needs.
 * `everyHostPlay` has each play's finished hosts too.
 */
export function playsForLostResults(
  schedule: Schedule,
  everyHostPlay: ReadonlyMap<string, HostPlay[]>,
  { unfinished, epoch }: Survey,
): Schedule {
  const hostPlaysOf = ({ key }: ScheduledPlay): HostPlay[] => everyHostPlay.get(key) ?? [];
  const lost = unfinished ? lostAndNeeded(schedule.flatMap(hostPlaysOf), unfinished) : new Set<PlannedTask>();
  // New names in the journal, and so new jobs on the hosts.
  const again = (key: string): string => `again-${epoch}/${key}`;
  const repeated = (hostPlay: HostPlay): HostPlay => ({
    ...hostPlay,
    key: again(hostPlay.key),
    tasks: hostPlay.tasks.map((planned) => ({
      ...planned,
      key: again(planned.key),
      keyOn: (hostName) => again(planned.keyOn(hostName)),
      hook: undefined,
      pending: lost.has(planned),
    })),
    begun: false,
    isRepeat: true,
  });
  return schedule.flatMap((play) => {
    const hostPlays = hostPlaysOf(play).filter(({ tasks }) => tasks.some((planned) => lost.has(planned)));
    if (hostPlays.length === 0) return [];
    const name = `${play.name}: get its no_log results again`;
    const batches = [{ hostPlays: hostPlays.map(repeated), width: hostPlays.length }];
    return { key: again(play.key), name, version: play.version, disruptive: false, batches };
  });
}
