import { z } from "zod";
import { groupBy } from "../util/collections.js";
import { originSchema } from "./run-origin.js";

/** The history as the control planes keep it: a JSON line for each revision of an attempt. */

export const HISTORY_FORMAT = 1;
/** For runs that change versions, and as much again for the others, so that nightly backups push out no upgrade. */
export const KEPT_BYTES = 512 * 1024;

const attemptSchema = z.object({
  /** The token of the lock that it held. */
  id: z.string(),
  operator: z.string(),
  /** Where the operator is not the account that kuberoll ran as: that account, and what named the operator. */
  account: z.string().optional(),
  via: z.string().optional(),
  adminHost: z.string(),
  /** kuberoll's. */
  version: z.string().optional(),
  command: z.string(),
  reason: z.string().optional(),
  startedAt: z.string(),
  endedAt: z.string().optional(),
  /** `unrecorded` is for what only a journal tells of. */
  outcome: z.enum(["done", "failed", "interrupted", "paused", "given-up", "unrecorded"]).optional(),
  error: z.string().optional(),
  /** These two lists may be cut short, and their counts are not. */
  hosts: z.array(z.string()),
  hostCount: z.number(),
  /** As `ID:SUBJECT`. */
  accepted: z.array(z.string()),
  acceptedCount: z.number(),
  /** They are on `adminHost`. */
  backups: z.array(
    z.object({
      kind: z.string(),
      host: z.string(),
      path: z.string(),
      bytes: z.number(),
      sha256: z.string(),
      restoreCommand: z.string().optional(),
    }),
  ),
});
export type RecordedAttempt = z.infer<typeof attemptSchema>;

const runSchema = z.object({
  run: z.string(),
  playbook: z.string(),
  with: z.array(z.string()).optional(),
  path: z.array(z.string()),
  ...originSchema.shape,
  clusterId: z.string().optional(),
  /** It keeps no journal, as a backup does not, so it replaces no run and none replaces it. */
  standalone: z.boolean().optional(),
});
export type RecordedRun = z.infer<typeof runSchema>;

const recordSchema = runSchema.extend({
  format: z.literal(HISTORY_FORMAT),
  /** Orders the attempts. Admin hosts' clocks differ, and the lock's epoch starts afresh if its file is removed. */
  sequence: z.number(),
  revision: z.number(),
  /** How many the cluster had, so that a majority can be told while the API is down. */
  controlPlanes: z.number(),
  attempt: attemptSchema,
});
export type HistoryRecord = z.infer<typeof recordSchema>;

export interface MergedHistory {
  /** The last revision of each attempt that is kept, oldest first. */
  kept: { record: HistoryRecord; line: string }[];
  /** Lines in a later format. */
  newer: string[];
}

export function bytesOf(lines: readonly string[]): number {
  return lines.reduce((sum, line) => sum + Buffer.byteLength(line) + 1, 0);
}

function parseLine(line: string): { format?: unknown } | undefined {
  try {
    return JSON.parse(line);
  } catch {
    // A host that lost power can leave half a line.
    return undefined;
  }
}

function withinBound(oldestFirst: MergedHistory["kept"]): MergedHistory["kept"] {
  const used = { versions: 0, others: 0 };
  const newestFirst = oldestFirst.toReversed().filter(({ record, line }) => {
    const kind = record.path.length > 0 ? "versions" : "others";
    used[kind] += bytesOf([line]);
    return used[kind] <= KEPT_BYTES;
  });
  return newestFirst.reverse();
}

/** Each line went to a majority, so any majority of the copies holds them all. */
export function mergeHistory(copies: readonly (readonly string[])[]): MergedHistory {
  const lines = [...new Set(copies.flat())].map((line) => ({ line, data: parseLine(line) }));
  const revisions = lines.flatMap(({ line, data }) => {
    const record = recordSchema.safeParse(data).data;
    return record ? [{ record, line }] : [];
  });
  const latest = [...groupBy(revisions, ({ record }) => record.attempt.id).values()]
    .map((all) => all.reduce((a, b) => (b.record.revision > a.record.revision ? b : a)))
    .sort(
      ({ record: a }, { record: b }) =>
        a.sequence - b.sequence || Date.parse(a.attempt.startedAt) - Date.parse(b.attempt.startedAt),
    );
  const newer = lines.filter(({ data }) => Number(data?.format) > HISTORY_FORMAT).map(({ line }) => line);
  return { kept: withinBound(latest), newer };
}

const MOST_LISTED = 100;

export function listsOf(
  hosts: readonly string[],
  accepted: readonly string[],
): Pick<RecordedAttempt, "hosts" | "hostCount" | "accepted" | "acceptedCount"> {
  // The first of each kind of finding comes first, so that no kind is cut off.
  const kinds = [...groupBy(accepted, (entry) => entry.split(":")[0]).values()];
  const ranked = new Set([...kinds.flatMap((entries) => entries.slice(0, 1)), ...accepted]);
  return {
    hosts: hosts.slice(0, MOST_LISTED),
    hostCount: hosts.length,
    accepted: [...ranked].slice(0, MOST_LISTED).sort(),
    acceptedCount: ranked.size,
  };
}
