import { disrupts } from "../steps/step.js";
import type { Schedule, ScheduledPlay, Turn } from "./schedule-types.js";

/** How many of a batch's turns can be expected to run at once. */
export function parallelism(play: ScheduledPlay, { turns, width }: ScheduledPlay["batches"][number]): number {
  const [first] = turns;
  if (play.disruptive) return first?.member?.isControlPlane ? 1 : Math.min(width, turns.length);
  const downloads = first?.slots.some(({ step }) => step.name === "stage");
  return Math.min(turns.length, downloads && first ? first.settings.downloadConcurrency : width);
}

export function turnSeconds(turn: Turn): number {
  return (
    turn.slots.reduce((sum, slot) => (slot.pending ? sum + slot.seconds : sum), 0) +
    (turn.slots.some(({ step }) => disrupts(step)) ? turn.settings.soakMs / 1000 : 0)
  );
}

/** Each turn's share of the wall time. */
export function secondsByTurn(schedule: Schedule): Map<Turn, number> {
  const shares = new Map<Turn, number>();
  for (const play of schedule) {
    for (const batch of play.batches) {
      const atOnce = parallelism(play, batch);
      for (const turn of batch.turns) shares.set(turn, turnSeconds(turn) / atOnce);
    }
  }
  return shares;
}

export function estimateSeconds(schedule: Schedule): number {
  return Math.round([...secondsByTurn(schedule).values()].reduce((sum, seconds) => sum + seconds, 0));
}
