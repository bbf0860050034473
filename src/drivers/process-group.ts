import { SECOND } from "../util/duration.js";
/** A group that has just ended, or that is root's, is passed over: its closed pipes end it. */
export function signalGroup(leader: number | undefined, signal: NodeJS.Signals): void {
  try {
    if (leader) process.kill(-leader, signal);
  } catch {}
}

const KILL_AFTER_MS = 5 * SECOND;

/** Waits for `ended`, and stops the process group if that takes too long. */
export async function stoppingAfter<T>(
  timeoutMs: number | undefined,
  leader: () => number | undefined,
  ended: Promise<T>,
): Promise<{ value: T; hasTimedOut: boolean }> {
  let hasTimedOut = false;
  const stop = (signal: NodeJS.Signals): void => {
    hasTimedOut = true;
    signalGroup(leader(), signal);
  };
  const timers =
    timeoutMs === undefined
      ? []
      : [setTimeout(stop, timeoutMs, "SIGTERM"), setTimeout(stop, timeoutMs + KILL_AFTER_MS, "SIGKILL")];
  try {
    return { value: await ended, hasTimedOut };
  } finally {
    for (const timer of timers) clearTimeout(timer);
  }
}
