import { Writable } from "node:stream";
import type { Style } from "../../../../src/cli/view/style.js";

export const STYLE: Style = { color: false, width: 80 };
export const HOSTILE = '\x1b]0;owned\x07\x9b2J\u202e<script>alert("x")</script>';

/** Any control code but a newline. */
export function hasControlCodes(text: string): boolean {
  return /[\p{Cc}\u202e]/u.test(text.replaceAll("\n", ""));
}

export function widest(text: string): number {
  return Math.max(...text.split("\n").map((line) => line.length));
}

/** Keeps what is written, and plays the few escape sequences that the views use. */
export class Terminal extends Writable {
  raw = "";

  constructor(
    public columns = 80,
    public rows = 24,
  ) {
    super({ decodeStrings: false });
  }

  override _write(chunk: string, _encoding: string, done: () => void) {
    this.raw += chunk;
    done();
  }

  get text(): string {
    const lines = [""];
    let [row, column] = [0, 0];
    // biome-ignore lint/suspicious/noControlCharactersInRegex: it reads escape sequences
    for (const [token, count, command] of this.raw.matchAll(/\x1b\[([?\d;]*)([a-zA-Z])|[\r\n]|[^\x1b\r\n]+/g)) {
      const line = lines[row] ?? "";
      if (command === "A") row -= Number(count);
      else if (command === "K") lines[row] = line.slice(0, column);
      else if (command === "J") lines.splice(row, lines.length, line.slice(0, column));
      else if (token === "\r") column = 0;
      else if (token === "\n") [row, column] = [row + 1, 0];
      else if (!command) {
        lines[row] = line.slice(0, column) + token + line.slice(column + token.length);
        column += token.length;
      }
    }
    return lines.join("\n");
  }
}
