import type { PlanStep } from "../../plan/types.js";
import { groupBy } from "../../util/collections.js";

export type Group<T> = [T, ...T[]];

/** Up to this many nodes, each has a line of its own. */
const MOST_UNFOLDED = 20;
/** A state that this few nodes share is what the reader is looking for. */
const RARE = 3;

/** Puts nodes that are alike on one line once there are too many to read. A group of one stands for itself. */
export function foldAlike<T>(items: readonly T[], likeness: (item: T) => unknown): Group<T>[] {
  if (items.length <= MOST_UNFOLDED) return items.map((item) => [item]);
  const groups = groupsOf(items, (item) => JSON.stringify(likeness(item)));
  return groups.flatMap((group) => (group.length > RARE ? [group] : group.map((item): Group<T> => [item])));
}

/** In the order of their first items. */
export function groupsOf<T>(items: Iterable<T>, keyOf: (item: T) => unknown): Group<T>[] {
  return [...groupBy(items, keyOf).values()] as Group<T>[];
}

/** The steps of each play, for each version that it runs for. */
export function splitPlays(steps: readonly PlanStep[]): Group<PlanStep>[] {
  const plays: Group<PlanStep>[] = [];
  for (const step of steps) {
    const play = plays.at(-1);
    if (play?.[0].play === step.play && play[0].version === step.version) play.push(step);
    else plays.push([step]);
  }
  return plays;
}

export function foldedName([{ host }, ...others]: Group<{ host: string }>): string {
  return others.length > 0 ? `${host} +${others.length} more` : host;
}
