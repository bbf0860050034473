import type { Model } from "../model.js";
import type { JobRecord, Machine } from "../state.js";

export interface Run {
  model: Model;
  machine: Machine;
  record: JobRecord;
}

/** Returns how long it takes, `again` to be called again in a second, or `done` to end the job early. */
export type Step = (run: Run) => number | "again" | "done";

/** Ends a job with this on its standard error. */
export class JobFailure extends Error {
  constructor(
    message: string,
    readonly code = 1,
  ) {
    super(message);
  }
}

export function say({ record }: Run, line: string): void {
  record.stdout += `${line}\n`;
}
