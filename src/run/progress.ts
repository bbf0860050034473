import { overdueAfter, secondsOf, wallSeconds } from "../plan/estimate.js";
import type { HostPlay } from "../plan/schedule-types.js";
import { PROGRESS } from "../survey/journal-entries.js";
import { SECOND } from "../util/duration.js";
import type { Run } from "./context.js";

/** How much estimated time must pass before the pace seen outweighs the pace assumed. */
const TRUST_SECONDS = 120;
/** A host that took longer still, as for a Job, says nothing of the others. */
const SLOWEST_PACE = 3;
const NOTE_EVERY_MS = 5 * SECOND;

/** Returns what to call as each host ends a play. It reports the time left, corrected by the pace so far. */
export function trackProgress({ schedule, plan, site, emit, journal }: Run): (hostPlay: HostPlay) => void {
  const shares = wallSeconds(schedule);
  const startedAt = site.clock.now();
  const expected = [...shares.values()].reduce((sum, seconds) => sum + seconds, 0);
  let expectedSoFar = 0;
  let done = 0;
  let notedAt = startedAt;
  let endedAt = startedAt;
  let dueAt = startedAt;
  let spent = 0;
  return (hostPlay) => {
    const now = site.clock.now();
    expectedSoFar += shares.get(hostPlay) ?? 0;
    done += hostPlay.tasks.filter((planned) => planned.pending).length;
    shares.delete(hostPlay);
    spent += Math.min((now - endedAt) / SECOND, SLOWEST_PACE * overdueAfter(secondsOf(hostPlay)));
    endedAt = now;
    const pace = (spent + TRUST_SECONDS) / (expectedSoFar + TRUST_SECONDS);
    const progress = {
      done,
      total: plan.steps.length,
      secondsLeft: Math.max(0, Math.round((expected - expectedSoFar) * pace)),
    };
    emit({ type: "progress", ...progress });
    const [next = hostPlay] = shares.keys();
    const nextDueAt = now + overdueAfter(secondsOf(next) * Math.max(1, pace)) * SECOND;
    if (now - notedAt < NOTE_EVERY_MS && nextDueAt < dueAt + NOTE_EVERY_MS) return;
    [notedAt, dueAt] = [now, nextDueAt];
    journal.jot(PROGRESS.to({ ...progress, dueAt }));
  };
}
