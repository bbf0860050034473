import { LinkError } from "../../../util/errors.js";
import type { Connection } from "./connection.js";
import { Lane } from "./lane.js";
import { identityOf, type Target } from "./target.js";

/** One connection to each jump host, shared by all the hosts behind it. */
export class JumpHosts<C extends Connection> {
  private readonly lanes = new Map<string, Lane<C>>();
  /** A refused login is not repeated for every host, which would get us banned. */
  private readonly refusals = new Map<string, LinkError>();

  constructor(private readonly connect: (label: string, target: Target) => Promise<C>) {}

  async get(label: string, target: Target): Promise<C> {
    const key = identityOf(target);
    const lane = this.lanes.get(key) ?? new Lane(() => this.connect(`jump host ${target.alias}`, target));
    this.lanes.set(key, lane);
    try {
      const refusal = this.refusals.get(key);
      if (refusal !== undefined) throw refusal;
      return await lane.get();
    } catch (error) {
      if (!(error instanceof LinkError)) throw error;
      if (!error.isTransient && !lane.hasConnected) this.refusals.set(key, error);
      throw new LinkError(error.fault, `${label}: ${error.message}`, { details: error.details, fix: error.fix });
    }
  }

  close(): void {
    for (const lane of this.lanes.values()) lane.close();
  }
}
