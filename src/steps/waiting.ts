import type { Clock } from "../util/clock.js";
import { MINUTE, SECOND } from "../util/duration.js";
import type { StepContext } from "./context.js";

/** Returns what it is still waiting for, or undefined once there is nothing. */
export type Condition = () => string | undefined | Promise<string | undefined>;

export interface WaitOptions {
  /** The default is the task's `timeout`, or else the host's `readyTimeoutMs`. */
  timeoutMs?: number;
  /** For a condition that asks a host or the API. Without it, it is tried whenever the live cluster changes. */
  pollMs?: number;
  /** Starts the timeout afresh whenever the awaited thing changes, for a long wait that shows its progress. */
  whileProgressing?: boolean;
  /** How long the condition itself insists on having held. It is tried more often, and the time is reported. */
  steadyMs?: number;
  /** The next move, should the wait run out. */
  fix?: string;
}

export type WaitUntil = (condition: Condition, options?: WaitOptions) => Promise<void>;

/** One poll counts for no more than this: the rest was a dead link or a sleeping laptop. */
const LONGEST_POLL_MS = 20 * SECOND;

/** Like `waitUntil`, but when the time runs out it returns what was still awaited. */
export async function waitAtMost(
  { clock, waitUntil }: StepContext,
  condition: Condition,
  timeoutMs: number,
  pollMs: number = SECOND,
): Promise<string | undefined> {
  let polledAt = clock.now();
  let waitedMs = 0;
  let awaited: string | undefined;
  await waitUntil(
    async () => {
      awaited = await condition();
      waitedMs += Math.min(clock.now() - polledAt, pollMs + LONGEST_POLL_MS);
      polledAt = clock.now();
      return waitedMs >= timeoutMs ? undefined : awaited;
    },
    { timeoutMs: timeoutMs + pollMs + MINUTE, pollMs },
  );
  return awaited;
}

/** A pause that the user asked for. Unlike a bare sleep, it is shown and can be interrupted. */
export async function letTimePass(context: StepContext, ms: number, reason: string): Promise<void> {
  if (ms > 0) await waitAtMost(context, () => reason, ms, Math.min(ms, Math.max(SECOND, ms / 100)));
}

/** Holds once all the conditions hold at once. Each is asked every time, since some keep count. */
export function allOf(conditions: readonly Condition[]): Condition {
  return async () => {
    let awaited: string | undefined;
    for (const condition of conditions) {
      const own = await condition();
      awaited ??= own;
    }
    return awaited;
  };
}

/** A step's own limit in milliseconds, unless the task's `timeout` is shorter. */
export function timeLimit({ timeoutMs }: StepContext, seconds: number): number {
  return Math.min(seconds * SECOND, timeoutMs ?? Number.POSITIVE_INFINITY);
}

/** A condition that must hold for `ms` without a break. */
export function steadily(clock: Clock, ms: number, what: string, condition: Condition): Condition {
  let since: number | undefined;
  let lastTry = clock.now();
  return async () => {
    // Nothing is known about a stretch in which it could not be tried.
    if (clock.now() - lastTry > 3 * SECOND) since = undefined;
    const awaited = await condition();
    lastTry = clock.now();
    since = awaited === undefined ? (since ?? lastTry) : undefined;
    return awaited ?? (lastTry - (since ?? lastTry) >= ms ? undefined : what);
  };
}
