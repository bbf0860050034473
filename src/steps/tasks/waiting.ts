import { MINUTE, SECOND } from "../../util/duration.js";
import type { Condition, StepContext } from "../step.js";

/** Like `waitUntil`, but when the time runs out it returns what was still awaited. */
export async function waitAtMost(
  { clock, waitUntil }: StepContext<unknown>,
  condition: Condition,
  timeoutMs: number,
  pollMs: number = SECOND,
): Promise<string | undefined> {
  const deadline = clock.now() + timeoutMs;
  let awaited: string | undefined;
  await waitUntil(
    async () => {
      awaited = await condition();
      return clock.now() >= deadline ? undefined : awaited;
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
