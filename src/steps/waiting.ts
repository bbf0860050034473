import { MINUTE, SECOND } from "../util/duration.js";
import type { Condition, StepContext } from "./step.js";

/** One look counts for no more than this: the rest was a dead link or a sleeping laptop. */
const LONGEST_LOOK_MS = 20 * SECOND;

/** Like `waitUntil`, but when the time runs out it returns what was still awaited. */
export async function waitAtMost(
  { clock, waitUntil }: StepContext<unknown>,
  condition: Condition,
  timeoutMs: number,
  pollMs: number = SECOND,
): Promise<string | undefined> {
  let lastLook = clock.now();
  let waitedMs = 0;
  let awaited: string | undefined;
  await waitUntil(
    async () => {
      awaited = await condition();
      waitedMs += Math.min(clock.now() - lastLook, pollMs + LONGEST_LOOK_MS);
      lastLook = clock.now();
      return waitedMs >= timeoutMs ? undefined : awaited;
    },
    { timeoutMs: timeoutMs + pollMs + MINUTE, pollMs },
  );
  return awaited;
}

/** A pause that the user asked for. Unlike a bare sleep, it is shown and can be interrupted. */
export async function letTimePass(context: StepContext<unknown>, ms: number, reason: string): Promise<void> {
  if (ms > 0) await waitAtMost(context, () => reason, ms, Math.min(ms, Math.max(SECOND, ms / 100)));
}

/** Holds once all the conditions hold in one look. Each is asked every time, since some keep count. */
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
export function timeLimit({ timeoutMs }: StepContext<unknown>, seconds: number): number {
  return Math.min(seconds * SECOND, timeoutMs ?? Number.POSITIVE_INFINITY);
}
