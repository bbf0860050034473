import type { Explanation } from "../util/errors.js";
import { CommandError, KuberollError } from "../util/errors.js";

export interface Evidence {
  title: string;
  lines: string[];
}

/** A step's failure, with the evidence that explains it. */
export class StepError extends KuberollError {
  readonly logs: Evidence[];

  constructor(message: string, explanation: Explanation & { logs?: Evidence[] } = {}) {
    super(message, explanation);
    this.logs = explanation.logs ?? [];
  }
}

export class WaitTimeoutError extends StepError {}

/** Pods will not leave the node, and may later. A worker that is still as it was can be put off. */
export class StuckError extends StepError {}

/** The operator has chosen not to wait for them, so the task's `retries` do not apply. */
export class GivenUpError extends StuckError {}

/** For a command that is safe to repeat: its failure is the step's own, which is retried or undone like any other. */
export function asStepError(error: unknown): never {
  throw error instanceof CommandError ? new StepError(error.message, { details: error.details, cause: error }) : error;
}
