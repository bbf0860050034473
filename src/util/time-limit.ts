import { createContext, Script } from "node:vm";
import type { InputError } from "./errors.js";

const TIME_LIMIT_SECONDS = 3;

const call = new Script("work()");
const context = createContext({ work: undefined });

/**
 * For a user's regular expression or template, either of which can run for years. Only `vm` can stop such code, and
 * it skips the `finally` blocks inside `work`.
 */
export function withinTime<T>(work: () => T, tooSlow: (limit: string) => InputError): T {
  if (context.work) return work();
  context.work = work;
  try {
    return call.runInContext(context, { timeout: TIME_LIMIT_SECONDS * 1000, displayErrors: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw tooSlow(`takes longer than the limit of ${TIME_LIMIT_SECONDS} s`);
  } finally {
    context.work = undefined;
  }
}
