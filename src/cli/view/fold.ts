import { groupBy } from "../../util/collections.js";

/** Up to this many nodes, each has a line of its own. */
const MOST_UNFOLDED = 20;
/** A state that this few nodes share is what the reader is looking for. */
const RARE = 3;

/** Puts nodes that are alike on one line once there are too many to read. A group of one stands for itself. */
export function foldAlike<T>(items: readonly T[], likeness: (item: T) => string): [T, ...T[]][] {
  if (items.length <= MOST_UNFOLDED) return items.map((item) => [item]);
  return groupsOf(items, likeness).flatMap((group) =>
    group.length > RARE ? [group] : group.map((item): [T] => [item]),
  );
}

/** In the order of their first members. */
export function groupsOf<T>(items: Iterable<T>, keyOf: (item: T) => unknown): [T, ...T[]][] {
  return [...groupBy(items, keyOf).values()] as [T, ...T[]][];
}

export function foldedName(first: string, count: number): string {
  return count > 1 ? `${first} +${count - 1} more` : first;
}
