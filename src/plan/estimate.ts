import { disrupts } from "../steps/step.js";
import type { HostPlay, Schedule, ScheduledPlay } from "./schedule-types.js";

/** How many of a batch's hosts can be expected to run at once. */
function parallelism(play: ScheduledPlay, { hostPlays, width }: ScheduledPlay["batches"][number]): number {
  const [first] = hostPlays;
  if (play.disruptive) return first?.member?.isControlPlane ? 1 : Math.min(width, hostPlays.length);
  const limits = first?.tasks.flatMap(({ step }) => step.concurrency?.(first.settings) ?? []) ?? [];
  return Math.min(hostPlays.length, width, ...limits);
}

export function soakSeconds({ tasks, settings }: HostPlay): number {
  return tasks.some(({ step }) => disrupts(step)) ? settings.soakMs / 1000 : 0;
}

export function secondsOf(hostPlay: HostPlay): number {
  return hostPlay.tasks.reduce(
    (sum, planned) => (planned.pending ? sum + planned.seconds : sum),
    soakSeconds(hostPlay),
  );
}

/** Work that has taken longer than this has outrun its estimate, and nobody knows when it will end. */
export function overdueAfter(estimatedSeconds: number): number {
  return estimatedSeconds + Math.max(10, estimatedSeconds / 2);
}

/** Each one's share of the wall time. */
export function wallSeconds(schedule: Schedule): Map<HostPlay, number> {
  const shares = new Map<HostPlay, number>();
  for (const play of schedule) {
    for (const batch of play.batches) {
      const atOnce = parallelism(play, batch);
      for (const hostPlay of batch.hostPlays) shares.set(hostPlay, secondsOf(hostPlay) / atOnce);
    }
  }
  return shares;
}

export function estimateSeconds(schedule: Schedule): number {
  return Math.round([...wallSeconds(schedule).values()].reduce((sum, seconds) => sum + seconds, 0));
}
