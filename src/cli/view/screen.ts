import { dim, type Line, paint, truncate, widthOf } from "./line.js";
import { Outlet } from "./outlet.js";
import type { OutputStream, Style } from "./style.js";
import { timeOfDay } from "./words.js";

const HIDE_CURSOR = "\x1b[?25l";
const SHOW_CURSOR = "\x1b[?25h";
const ERASE_LINE = "\x1b[K";
const ERASE_BELOW = "\x1b[J";
const cursorUp = (rows: number): string => (rows > 0 ? `\x1b[${rows}A` : "");

/**
 * The last lines of a terminal, redrawn in place. The cursor is hidden only within one write,
 * so the terminal is in order however the process ends, kill -9 included.
 */
export class Screen extends Outlet {
  private drawn: { text: string; width: number }[] = [];
  private drawnAtWidth = 0;

  constructor(
    stream: OutputStream,
    protected readonly style: Style,
  ) {
    super(stream);
  }

  /** The last column is left free: writing to it wraps on some terminals. */
  get width(): number {
    return Math.max(1, (this.stream.columns || this.style.width) - 1);
  }

  /** The last row is the cursor's. */
  get height(): number {
    return Math.max(1, (this.stream.rows || 24) - 1);
  }

  /** As ordinary output, after the time of day. */
  stamp(time: string | number, lines: readonly Line[]): void {
    const lead = dim(`${timeOfDay(time)}Z  `);
    this.write(lines.map((line) => `${paint([lead, ...line], this.style.color)}\n`).join(""));
  }

  /** Replaces the frame. `kept` goes above it, and scrolls away as ordinary output. */
  draw(frame: readonly Line[], kept: readonly Line[] = []): void {
    const { width, drawn } = this;
    const next = frame.slice(0, this.height).map((line) => {
      const cut = truncate(line, width);
      return { text: paint(cut, this.style.color), width: widthOf(cut) };
    });
    const isFresh = kept.length > 0 || width !== this.drawnAtWidth;
    const isSame = next.map(({ text }, at) => !isFresh && drawn[at]?.text === text);
    if (!isFresh && next.length === drawn.length && isSame.every(Boolean)) return;
    // A terminal that was made narrower has wrapped the old frame over more rows.
    const rows = drawn.reduce((sum, line) => sum + Math.max(1, Math.ceil(line.width / (width + 1))), 0);
    const parts = [
      `\r${cursorUp(rows)}`,
      ...kept.map((line) => `${paint(line, this.style.color)}${ERASE_LINE}\n`),
      ...next.map(({ text }, at) => (isSame[at] ? "\n" : `${text}${ERASE_LINE}\n`)),
    ];
    this.write(HIDE_CURSOR + parts.join("") + ERASE_BELOW + SHOW_CURSOR);
    [this.drawn, this.drawnAtWidth] = [next, width];
  }
}
