import { z } from "zod";
import { BlockedError } from "../util/errors.js";

export const JOURNAL_FORMAT = 1;

const headerSchema = z.object({
  run: z.string(),
  playbook: z.string(),
  /** The versions to pass through; empty unless it is an upgrade. */
  path: z.array(z.string()),
  /** The hosts that it set out to change. */
  hosts: z.array(z.string()),
  /** How many the cluster has, so that a majority can be told while the API is down. */
  controlPlanes: z.number().optional(),
  accepted: z.array(z.string()),
  startedAt: z.string(),
  startedBy: z.string(),
  command: z.string(),
});
export type RunHeader = z.infer<typeof headerSchema>;

const changeSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("begin"), header: headerSchema }),
  z.object({ type: z.literal("set"), key: z.string(), value: z.unknown() }),
  z.object({ type: z.literal("unset"), key: z.string() }),
  z.object({ type: z.literal("end") }),
]);
export type JournalChange = z.infer<typeof changeSchema>;

const entrySchema = z.object({ format: z.number(), run: z.string(), epoch: z.number(), sequence: z.number() });
export type JournalEntry = z.infer<typeof entrySchema> & JournalChange;

export interface UnfinishedRun extends RunHeader {
  notes: ReadonlyMap<string, unknown>;
  /** The hosts whose turn had begun and not ended, each with the step that it had reached. */
  inProgress: { host: string; step: string }[];
}

/** Notes under this prefix, followed by a host's name, hold the step that the host has reached. */
export const POSITION_PREFIX = "at/";

function parseEntry(line: string): JournalEntry | undefined {
  let data: unknown;
  try {
    data = JSON.parse(line);
  } catch {
    // A host that lost power can leave half a line. It was never acknowledged, so nothing rests on it.
    return undefined;
  }
  const entry = entrySchema.safeParse(data).data;
  if (entry && entry.format > JOURNAL_FORMAT) {
    throw new BlockedError(`The cluster's journal has format ${entry.format}, from a newer kuberoll`, {
      fix: "Use the kuberoll that began that run, or a newer one.",
    });
  }
  const change = changeSchema.safeParse(data).data;
  return entry && change && { ...entry, ...change };
}

/** Merges the control planes' copies. Each entry went to a majority, so any majority holds them all. */
export function replayJournal(copies: readonly (readonly string[])[]): UnfinishedRun | undefined {
  const entries = [...new Set(copies.flat())]
    .map(parseEntry)
    .filter((entry) => entry !== undefined)
    .sort((a, b) => a.epoch - b.epoch || a.sequence - b.sequence);
  const latestRun = entries.at(-1)?.run;
  const notes = new Map<string, unknown>();
  let header: RunHeader | undefined;
  for (const entry of entries) {
    if (entry.run !== latestRun) continue;
    if (entry.type === "end") return undefined;
    if (entry.type === "begin") header = entry.header;
    else if (entry.type === "set") notes.set(entry.key, entry.value);
    else notes.delete(entry.key);
  }
  const inProgress = [...notes]
    .filter(([key]) => key.startsWith(POSITION_PREFIX))
    .map(([key, step]) => ({ host: key.slice(POSITION_PREFIX.length), step: String(step) }));
  return header && { ...header, notes, inProgress };
}
