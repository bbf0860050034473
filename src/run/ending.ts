import { InterruptedError } from "../util/errors.js";
import type { Control } from "./context.js";
import { HostError } from "./host-error.js";
import { PausedError } from "./play.js";
import { failureOf } from "./summary.js";

export function kindOf(error: unknown): "failed" | "interrupted" | "paused" {
  const cause = error instanceof HostError ? error.cause : error;
  return cause instanceof PausedError ? "paused" : cause instanceof InterruptedError ? "interrupted" : "failed";
}

/** An attempt that has lost the lock can write nothing, and so reads as killed. */
export async function recordFailure({ history, lock }: Control, error: unknown): Promise<void> {
  if (!lock.isLost) await history.end(kindOf(error), failureOf(error).message);
}
