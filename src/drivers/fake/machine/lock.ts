import { LOCK_EXPIRY_MS, type LockRecord, type LockState } from "../../../host/types.js";
import type { Model } from "../model.js";
import type { Machine } from "../state.js";

export function lockOf(model: Model, { lock }: Machine): LockState | undefined {
  return lock && { record: { ...lock.record }, ageMs: model.now - lock.renewedAt, released: lock.released };
}

export function claimLock(model: Model, machine: Machine, record: LockRecord): LockState {
  const old = lockOf(model, machine);
  const isOurs = old?.record.token === record.token && old.record.epoch <= record.epoch;
  const isFree = old && (old.released || old.ageMs >= LOCK_EXPIRY_MS) && old.record.epoch < record.epoch;
  if (old && !isOurs && !isFree) return old;
  machine.lock = { record: { ...record }, renewedAt: model.now, released: false };
  return { record: { ...record }, ageMs: 0, released: false };
}

export function writeLines(
  machine: Machine,
  file: "journal" | "history",
  epoch: number,
  lines: string[],
  mode: "append" | "replace",
): boolean {
  if ((machine.lock?.record.epoch ?? 0) > epoch) return false;
  const kept = (mode === "append" && machine[file]) || [];
  for (const line of lines) kept.push(line);
  machine[file] = kept;
  return true;
}
