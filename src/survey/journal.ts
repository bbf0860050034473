import { z } from "zod";
import { BlockedError } from "../util/errors.js";
import type { Entries, PutOff, ScopedEntry } from "./journal-entries.js";
import { allEntries, hostPlayEntry, PUT_OFF, positionEntry } from "./journal-entries.js";
import { originSchema } from "./run-origin.js";

export const JOURNAL_FORMAT = 1;

const headerSchema = z.object({
  run: z.string(),
  playbook: z.string(),
  /** The versions to pass through; empty unless it is an upgrade. */
  path: z.array(z.string()),
  ...originSchema.shape,
  /** The hosts that it set out to change. */
  hosts: z.array(z.string()),
  /** How many the cluster has, so that a majority can be told while the API is down. */
  controlPlanes: z.number().optional(),
  accepted: z.array(z.string()),
  startedAt: z.string(),
  startedBy: z.string(),
  command: z.string(),
  /** The latest that an attempt gave. */
  reason: z.string().optional(),
});
export type RunHeader = z.infer<typeof headerSchema>;

const changeSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("begin"), header: headerSchema }),
  z.object({ type: z.literal("set"), key: z.string(), value: z.unknown() }),
  z.object({ type: z.literal("unset"), key: z.string() }),
  z.object({ type: z.literal("end") }),
]);
export type JournalChange = z.infer<typeof changeSchema>;

const lineSchema = z.object({ format: z.number(), run: z.string(), epoch: z.number(), sequence: z.number() });
type JournalLine = z.infer<typeof lineSchema> & JournalChange;

export interface UnfinishedRun extends RunHeader {
  entries: Entries;
  /** The keys of the host plays that had begun and not ended. Each ends with its host's name. */
  begun: string[];
  /** The hosts that were in the middle of a play, each with the step that it had reached. */
  inProgress: { host: string; step: string }[];
  /** Absent when no worker is put off. */
  putOff?: PutOff[];
}

function parseLine(text: string): JournalLine | undefined {
  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch {
    // A host that lost power can leave half a line. It was never acknowledged, so nothing rests on it.
    return undefined;
  }
  const line = lineSchema.safeParse(data).data;
  if (line && line.format > JOURNAL_FORMAT) {
    throw new BlockedError(`The cluster's journal has format ${line.format}, from a newer kuberoll`, {
      fix: "Use the kuberoll that began that run, or a newer one.",
    });
  }
  const change = changeSchema.safeParse(data).data;
  return line && change && { ...line, ...change };
}

/** Merges the control planes' copies. Each line went to a majority, so any majority holds them all. */
export function replayJournal(copies: readonly (readonly string[])[]): UnfinishedRun | undefined {
  const lines = [...new Set(copies.flat())]
    .map(parseLine)
    .filter((line) => line !== undefined)
    .sort((a, b) => a.epoch - b.epoch || a.sequence - b.sequence);
  const latestRun = lines.at(-1)?.run;
  const entries = new Map<string, unknown>();
  let header: RunHeader | undefined;
  for (const line of lines) {
    if (line.run !== latestRun) continue;
    if (line.type === "end") return undefined;
    if (line.type === "begin") header = line.header;
    else if (line.type === "set") entries.set(line.key, line.value);
    else entries.delete(line.key);
  }
  const inProgress = allEntries({ entries }, positionEntry).map(([host, step]) => ({ host, step }));
  const begun = allEntries({ entries }, hostPlayEntry).flatMap(([key, state]) => (state === "begun" ? key : []));
  const putOff = begun.flatMap((key) => PUT_OFF.of(key).in({ entries }) ?? []);
  return header && { ...header, entries, begun, inProgress, ...(putOff.length > 0 && { putOff }) };
}

/** A host has a second when a play that it had finished is done over. */
export function playsBegunOn(unfinished: UnfinishedRun | undefined, hostName: string): string[] {
  return unfinished?.begun.filter((key) => key.endsWith(`/${hostName}`)) ?? [];
}

/** What the unfinished run recorded in the play that the host was in the middle of. */
export function recordedOn<T>(
  unfinished: UnfinishedRun | undefined,
  hostName: string,
  entry: ScopedEntry<T>,
): T | undefined {
  return playsBegunOn(unfinished, hostName)
    .map((key) => entry.of(key).in(unfinished))
    .find((value) => value !== undefined);
}
