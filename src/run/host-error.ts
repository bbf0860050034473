import { messageOf } from "../util/errors.js";

/** A failure, with where it happened. */
export class HostError extends Error {
  constructor(
    readonly host: string,
    readonly step: string | undefined,
    override readonly cause: unknown,
  ) {
    super(messageOf(cause));
  }
}

/** The host's drain stuck, and it is back in service as it was. */
export class PutOffError extends HostError {}
