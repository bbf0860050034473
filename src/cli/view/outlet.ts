import type { RunEvent } from "../../run/events.js";
import { printable } from "../../util/text.js";
import type { Offer } from "./offer.js";
import type { OutputStream } from "./style.js";

export interface RunView {
  handle(event: RunEvent): void;
  /** Frees the terminal while `work` asks a question. */
  suspend<T>(work: () => Promise<T>): Promise<T>;
  /** For a view that redraws: keeps a question below it, until it is given none. */
  offer?(offer: Offer | undefined): void;
  close(): Promise<void>;
}

const ignore = (): void => {};

/** Writes to a stream whose reader may leave. A closed pipe or a lost terminal must not end a run half way. */
export class Outlet {
  private held: string[] | undefined;

  constructor(protected readonly stream: OutputStream) {
    if (!stream.listeners("error").includes(ignore)) stream.on("error", ignore);
  }

  write(text: string): void {
    if (this.held) this.held.push(text);
    else if (text && !this.stream.destroyed) this.stream.write(text);
  }

  /** Keeps back what is written until `work` ends. */
  async suspend<T>(work: () => Promise<T>): Promise<T> {
    if (this.held) return work();
    const held: string[] = [];
    this.held = held;
    try {
      return await work();
    } finally {
      this.held = undefined;
      this.write(held.join(""));
    }
  }

  close(): Promise<void> {
    if (this.stream.destroyed || !this.stream.writableLength) return Promise.resolve();
    return new Promise((resolve) => this.stream.write("", () => resolve()));
  }
}

/** JSON.stringify lets some control codes through. `printable` spells them as JSON does, so the value is the same. */
export function jsonLine(value: unknown): string {
  return `${printable(JSON.stringify(value))}\n`;
}

export class JsonView extends Outlet implements RunView {
  handle(event: object): void {
    this.write(jsonLine(event));
  }
}
