import { secondsByTurn } from "../plan/estimate.js";
import { NoteKey, type Turn } from "../plan/schedule-types.js";
import { SECOND } from "../util/duration.js";
import type { Run } from "./context.js";

/** How much estimated time must pass before the pace seen outweighs the pace assumed. */
const TRUST_SECONDS = 120;
const NOTE_EVERY_MS = 5 * SECOND;

/** Returns what to call as each turn ends. It reports the time left, corrected by the pace so far. */
export function trackProgress({ schedule, plan, site, emit, journal }: Run): (turn: Turn) => void {
  const shares = secondsByTurn(schedule);
  const startedAt = site.clock.now();
  const expected = [...shares.values()].reduce((sum, seconds) => sum + seconds, 0);
  let expectedSoFar = 0;
  let done = 0;
  let notedAt = startedAt;
  return (turn) => {
    const now = site.clock.now();
    expectedSoFar += shares.get(turn) ?? 0;
    done += turn.slots.filter((slot) => slot.pending).length;
    const pace = ((now - startedAt) / SECOND + TRUST_SECONDS) / (expectedSoFar + TRUST_SECONDS);
    const progress = {
      done,
      total: plan.steps.length,
      secondsLeft: Math.max(0, Math.round((expected - expectedSoFar) * pace)),
    };
    emit({ type: "progress", ...progress });
    if (now - notedAt < NOTE_EVERY_MS) return;
    notedAt = now;
    journal.jot({ [NoteKey.progress]: progress });
  };
}
