import type { LiveCluster } from "../kube/live-cluster.js";
import type { WaitTiming } from "../run/events.js";
import type { Clock } from "../util/clock.js";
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

export interface WaiterOptions {
  clock: Clock;
  cluster: LiveCluster;
  /** Whose wait it is, for its error. */
  subject: string;
  timeoutMs: number;
  /** How long an outage may last on top of the timeout. */
  outageTimeoutMs: number;
  /** Whether to give up now, because the run is stopping and this is a safe point. */
  mustStop(): boolean;
  onWait(reason: string): void;
  /** Called as a wait ends well, unless its first try held. */
  onWaited?(timing: WaitTiming): void;
}

/** For a command that is safe to repeat: its failure is the step's own, which is retried or undone like any other. */
export function asStepError(error: unknown): never {
  throw error instanceof CommandError ? new StepError(error.message, { details: error.details, cause: error }) : error;
}
