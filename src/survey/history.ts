import { accountOf } from "../host/actor.js";
import { STATE_DIR } from "../host/facts.js";
import type { HostReader } from "../host/types.js";
import { groupBy } from "../util/collections.js";
import { BlockedError } from "../util/errors.js";
import { attempt } from "../util/reading.js";
import { plural } from "../util/text.js";
import {
  HISTORY_FORMAT,
  type HistoryRecord,
  listsOf,
  mergeHistory,
  type RecordedAttempt,
  type RecordedRun,
} from "./history-file.js";
import type { UnfinishedRun } from "./journal.js";
import { BACKUPS } from "./journal-entries.js";
import { isLive, type RunState, readLocks, readRunState } from "./read-run.js";
import { runOriginIn } from "./run-origin.js";

/** One that never ended is `running` while it holds the lock, and then `killed`. */
export type AttemptOutcome = NonNullable<RecordedAttempt["outcome"]> | "running" | "killed";

export interface Attempt extends Omit<RecordedAttempt, "outcome"> {
  outcome: AttemptOutcome;
}

export interface PastRun extends RecordedRun {
  /** Its last attempt's, unless it was left unfinished and another run has taken its place. */
  outcome: AttemptOutcome | "replaced";
  replacedBy?: string;
  /** Whether the journal still holds it, so that it can be resumed or given up. */
  unfinished: boolean;
  /** Oldest first, and never empty. An `abort` is one too. */
  attempts: Attempt[];
}

/** The record of a run that only the journal tells of, since its kuberoll kept no history. */
export function journalRecord(unfinished: UnfinishedRun, sequence: number): HistoryRecord {
  const { run, playbook, path, hosts, accepted, command, reason, startedAt, startedBy, controlPlanes = 1 } = unfinished;
  const { account: operator, adminHost } = accountOf(startedBy);
  return {
    format: HISTORY_FORMAT,
    sequence,
    revision: 0,
    controlPlanes,
    run,
    playbook,
    path,
    attempt: {
      id: run,
      operator,
      adminHost,
      command,
      reason,
      startedAt,
      outcome: "unrecorded",
      ...listsOf(hosts, accepted),
      backups: BACKUPS.in(unfinished) ?? [],
    },
  };
}

/** In the order of their last attempts. */
function runsOf(recorded: readonly HistoryRecord[], { lock, unfinished }: RunState): PastRun[] {
  const isUnrecorded = unfinished && !recorded.some(({ run }) => run === unfinished.run);
  const records = isUnrecorded ? [...recorded, journalRecord(unfinished, 0)] : recorded;
  function attemptOf({ attempt: it }: HistoryRecord): Attempt {
    if (isUnrecorded && it.id === unfinished.run && lock?.record.command === it.command)
      return { ...it, outcome: "running" };
    return { ...it, outcome: it.outcome ?? (it.id === lock?.record.token ? "running" : "killed") };
  }
  const groups = [...groupBy(records.toReversed(), ({ run }) => run).values()].reverse();
  return groups.map((newestFirst, at) => {
    const [first, last] = [newestFirst.at(-1), newestFirst[0]] as [HistoryRecord, HistoryRecord];
    const { run, playbook, path, clusterId, standalone } = first;
    const { outcome } = attemptOf(last);
    const isUnfinished = run === unfinished?.run;
    const wasDropped = !isUnfinished && !standalone && !["done", "given-up"].includes(outcome);
    const replacedBy = wasDropped ? groups.slice(at + 1).find(([it]) => !it?.standalone)?.[0]?.run : undefined;
    return {
      run,
      playbook,
      with: first.with,
      path,
      // What only a journal told of may have none.
      ...runOriginIn(newestFirst.findLast(({ from }) => from) ?? first),
      clusterId,
      standalone,
      outcome: replacedBy ? "replaced" : outcome,
      replacedBy,
      unfinished: isUnfinished,
      attempts: newestFirst.map(attemptOf).reverse(),
    };
  });
}

/**
 * The cluster's runs, oldest first. Throws unless a majority of the control planes can be read. `clusterSize` counts
 * those that were not reached too. Without it, the cluster is taken to have as many as at its last run.
 */
export async function readHistory(controlPlanes: readonly HostReader[], clusterSize?: number): Promise<PastRun[]> {
  const keeping = controlPlanes.flatMap((host) => host.readHistory?.bind(host) ?? []);
  if (keeping.length < controlPlanes.length) {
    throw new BlockedError("The backend that reaches the control planes keeps no history", {
      fix: "Give its hosts the methods readHistory and writeHistory.",
    });
  }
  const state = await readRunState(controlPlanes);
  const readings = await Promise.all(keeping.map((read) => attempt(read)));
  const copies = readings.flatMap(({ value }) => (value ? [value] : []));
  const { kept, newer } = mergeHistory(copies);
  const records = kept.map(({ record }) => record);
  const known = clusterSize ?? records.at(-1)?.controlPlanes ?? state.unfinished?.controlPlanes ?? 0;
  const size = Math.max(controlPlanes.length, known);
  if (copies.length <= size / 2 || state.journalError) {
    throw new BlockedError(`The history could not be read from a majority of ${plural(size, "control plane")}`, {
      details: [...new Set([...readings.flatMap(({ error }) => error ?? []), state.journalError ?? []].flat())],
      fix: `Bring them back, then try again. Each keeps a copy, as JSON lines, in ${STATE_DIR}/history.`,
    });
  }
  if (newer.length > 0) {
    throw new BlockedError("The cluster's history has entries from a newer kuberoll", {
      fix: "Use that kuberoll, or a newer one.",
    });
  }
  // The lock is read on both sides of the history, or an attempt that began or ended meanwhile would pass for killed.
  return runsOf(records, { ...state, lock: state.lock ?? (await readLocks(controlPlanes)).find(isLive) });
}
