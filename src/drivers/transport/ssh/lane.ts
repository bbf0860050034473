import { ignore } from "../channel.js";
import type { Connection } from "./connection.js";

/** A connection that is made when first needed, and again once it has dropped. Callers share one attempt. */
export class Lane<C extends Connection = Connection> {
  private attempt: Promise<C> | undefined;
  private current: C | undefined;

  constructor(private readonly connect: () => Promise<C>) {}

  get hasConnected(): boolean {
    return this.current !== undefined;
  }

  get(): Promise<C> {
    if (this.current?.isOpen) return Promise.resolve(this.current);
    this.attempt ??= this.connect()
      .then((connection) => {
        this.current = connection;
        return connection;
      })
      .finally(() => {
        this.attempt = undefined;
      });
    return this.attempt;
  }

  close(): void {
    this.current?.close();
    this.attempt?.then((connection) => connection.close(), ignore);
  }
}
