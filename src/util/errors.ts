export const ExitCode = { done: 0, failed: 1, badInput: 2, blocked: 3, locked: 4, interrupted: 130 } as const;
export type ExitCode = (typeof ExitCode)[keyof typeof ExitCode];

export interface Explanation {
  /** Why it happened, a line each. */
  details?: readonly string[];
  /** The user's next move. */
  fix?: string;
  cause?: unknown;
}

/** An error written for the user: shown as message, details and fix, never with a stack trace. */
export class KuberollError extends Error {
  readonly exitCode: ExitCode = ExitCode.failed;
  readonly details: readonly string[];
  readonly fix: string | undefined;

  constructor(message: string, { details = [], fix, cause }: Explanation = {}) {
    super(message, { cause });
    this.name = new.target.name;
    this.details = details;
    this.fix = fix;
  }
}

/** A flag, file or variable is wrong. Messages about files begin with `path:line:`. */
export class InputError extends KuberollError {
  override readonly exitCode: ExitCode = ExitCode.badInput;
}

export class BlockedError extends KuberollError {
  override readonly exitCode: ExitCode = ExitCode.blocked;
}

export class LockedError extends KuberollError {
  override readonly exitCode: ExitCode = ExitCode.locked;
}

export class InterruptedError extends KuberollError {
  override readonly exitCode: ExitCode = ExitCode.interrupted;
}

/** A host answered, and what it was asked to do failed. */
export class CommandError extends KuberollError {}

export type LinkFault = "unreachable" | "dropped" | "host-key" | "authentication" | "sudo";

/** A host could not be spoken to. After `dropped`, the effect may or may not have happened. */
export class LinkError extends KuberollError {
  constructor(
    readonly fault: LinkFault,
    message: string,
    explanation?: Explanation,
  ) {
    super(message, explanation);
  }

  get isTransient(): boolean {
    return this.fault === "unreachable" || this.fault === "dropped";
  }
}

/** The host is up, and nothing listens on its SSH port. */
export class PortClosedError extends LinkError {
  constructor(
    readonly address: string,
    { message, details, fix }: LinkError,
  ) {
    super("unreachable", message, { details, fix });
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Puts the place in front of any complaint about the input. */
export function locating<T>(place: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${place}: ${error.message}`, error) : error;
  }
}
