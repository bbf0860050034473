import type { NodeBaseline } from "../kube/node-health.js";
import type { PlannedTask } from "../plan/schedule-types.js";
import type { StepResult } from "../steps/step.js";
import { attemptEntry, doneEntry, Entry, type EntryChange, playEntry } from "../survey/journal-entries.js";
import type { Journal } from "./journal.js";

/** The journal entries that only the runner reads. */

/** A host's registered results, by variable. */
export const registeredEntry = (hostName: string): Entry<Record<string, StepResult>> =>
  new Entry(`registered/${hostName}`);
/** How often the node has gone back into service with the play's work undone. */
export const givenBackEntry = (hostPlayKey: string): Entry<number> => new Entry(`given-back/${hostPlayKey}`);
/** The baseline of a node that has come back, and is watched from then on. */
export const finishedEntry = (hostName: string): Entry<NodeBaseline> => new Entry(`finished/${hostName}`);
/** The result of a step that several playbooks share, until the node is worked on further. */
export const SHARED = playEntry<StepResult>("shared");

/** The changes that make a later run do these tasks again, as new attempts. */
export function forgotten(journal: Journal, tasks: readonly PlannedTask[]): EntryChange[] {
  return tasks.flatMap(({ key }) => [
    doneEntry(key).to(undefined),
    attemptEntry(key).to((attemptEntry(key).in(journal) ?? 0) + 1),
  ]);
}
