import { randomBytes } from "node:crypto";

const MAX_NOISE = 8192;

/** Words that no login script or command output will hold by chance. */
export class Markers {
  private readonly nonce = `kuberoll-${randomBytes(9).toString("hex")}`;
  readonly begin = `${this.nonce}:begin\n`;
  readonly end = `${this.nonce}:end`;
  readonly password = `${this.nonce}:password`;
  readonly noSudo = `${this.nonce}:nosudo`;

  /** The quotes keep the marker out of the command's own text, which sudo and `set -x` repeat. */
  echo(marker: "begin" | "end" | "nosudo"): string {
    return `echo ${this.nonce}"":${marker}`;
  }
}

/** Splits a byte stream at a marker, wherever the chunks happen to break. */
export class Splitter {
  private held: Buffer = Buffer.alloc(0);
  private readonly marker: Buffer;

  constructor(marker: string) {
    this.marker = Buffer.from(marker);
  }

  /** `after` is set once the marker has been met. */
  push(chunk: Buffer): { before: Buffer; after?: Buffer } {
    const data = this.held.length === 0 ? chunk : Buffer.concat([this.held, chunk]);
    const at = data.indexOf(this.marker);
    if (at >= 0) return { before: data.subarray(0, at), after: data.subarray(at + this.marker.length) };
    let keep = Math.min(data.length, this.marker.length - 1);
    while (keep > 0 && !data.subarray(-keep).equals(this.marker.subarray(0, keep))) keep--;
    this.held = data.subarray(data.length - keep);
    return { before: data.subarray(0, data.length - keep) };
  }
}

/** Sorts one output stream into noise, the script's own bytes, and the line that follows the end marker. */
export class Frame {
  /** The end of what came before the script began. */
  noise = "";
  hasBegun = false;
  private rest: string | undefined;
  private readonly opening: Splitter;
  private readonly closing: Splitter;

  constructor(markers: Markers) {
    this.opening = new Splitter(markers.begin);
    this.closing = new Splitter(markers.end);
  }

  /** Undefined until the script has ended. */
  get trailer(): string | undefined {
    return this.rest?.match(/^(.*)\n/)?.[1];
  }

  /** Returns the part of the chunk that is the script's. */
  push(chunk: Buffer): Buffer {
    if (!this.hasBegun) {
      const { before, after } = this.opening.push(chunk);
      this.noise = (this.noise + (after === undefined ? chunk : before).toString()).slice(-MAX_NOISE);
      this.hasBegun = after !== undefined;
      return after === undefined ? Buffer.alloc(0) : this.push(after);
    }
    if (this.rest !== undefined) {
      if (this.trailer === undefined) this.rest += chunk.toString();
      return Buffer.alloc(0);
    }
    const { before, after } = this.closing.push(chunk);
    this.rest = after?.toString();
    return before;
  }
}
