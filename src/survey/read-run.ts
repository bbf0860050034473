import { type HostReader, LOCK_EXPIRY_MS, type LockState } from "../host/types.js";
import { attempt } from "../util/reading.js";
import { replayJournal, type UnfinishedRun } from "./journal.js";

export interface RunState {
  /** A lock that is neither released nor expired. */
  lock?: LockState;
  unfinished?: UnfinishedRun;
  /** The highest that any lock has had. It rises with every run. */
  epoch: number;
  /** Set when too few copies were read to tell whether a run is unfinished, or how far it got. */
  journalError?: string;
}

export function isLive(lock: LockState | undefined): lock is LockState {
  return lock !== undefined && !lock.released && lock.ageMs < LOCK_EXPIRY_MS;
}

export async function readLocks(controlPlanes: readonly HostReader[]): Promise<LockState[]> {
  const readings = await Promise.all(controlPlanes.map((host) => attempt(() => host.readLock())));
  return readings
    .flatMap(({ value }) => value ?? [])
    .sort((a, b) => b.record.epoch - a.record.epoch || a.ageMs - b.ageMs);
}

/** The lock and the journal, from the control planes that answer. */
export async function readRunState(controlPlanes: readonly HostReader[]): Promise<RunState> {
  const [locks, journals] = await Promise.all([
    readLocks(controlPlanes),
    Promise.all(controlPlanes.map((host) => attempt(() => host.readJournal()))),
  ]);
  const errors = journals.flatMap(({ error }) => error ?? []);
  return {
    journalError: errors.length >= journals.length / 2 ? errors[0] : undefined,
    lock: locks.find(isLive),
    unfinished: replayJournal(journals.map(({ value }) => value ?? [])),
    epoch: locks[0]?.record.epoch ?? 0,
  };
}
