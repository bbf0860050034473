import { runEntry } from "../survey/journal-entries.js";
import type { HostContext } from "./context.js";

/** What steps want the summary to say, however the run ends, by topic. */
export const NOTES = runEntry<Record<string, string>>("notes");

/** It replaces an earlier note on that topic. Undefined withdraws that. */
export function note(
  { journal }: Pick<HostContext, "journal">,
  topic: string,
  text: string | undefined,
): Promise<void> {
  const { [topic]: _earlier, ...others } = journal.get(NOTES) ?? {};
  return journal.set(NOTES, text === undefined ? others : { ...others, [topic]: text });
}
