import { wallSeconds } from "../plan/estimate.js";
import type { HostPlay } from "../plan/schedule-types.js";
import { PROGRESS } from "../survey/journal-entries.js";
import { SECOND } from "../util/duration.js";
import type { Run } from "./context.js";

/** How much estimated time must pass before the pace seen outweighs the pace assumed. */
const TRUST_SECONDS = 120;
const NOTE_EVERY_MS = 5 * SECOND;

/** Returns what to call as each host ends a play. It reports the time left, corrected by the pace so far. */
export function trackProgress({ schedule, plan, site, emit, journal }: Run): (hostPlay: HostPlay) => void {
  const shares = wallSeconds(schedule);
  const startedAt = site.clock.now();
  const expected = [...shares.values()].reduce((sum, seconds) => sum + seconds, 0);
  let expectedSoFar = 0;
  let done = 0;
  let notedAt = startedAt;
  return (hostPlay) => {
    const now = site.clock.now();
    expectedSoFar += shares.get(hostPlay) ?? 0;
    done += hostPlay.tasks.filter((planned) => planned.pending).length;
    const pace = ((now - startedAt) / SECOND + TRUST_SECONDS) / (expectedSoFar + TRUST_SECONDS);
    const progress = {
      done,
      total: plan.steps.length,
      secondsLeft: Math.max(0, Math.round((expected - expectedSoFar) * pace)),
    };
    emit({ type: "progress", ...progress });
    if (now - notedAt < NOTE_EVERY_MS) return;
    notedAt = now;
    journal.jot(PROGRESS.to(progress));
  };
}
