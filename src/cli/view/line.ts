import { eastAsianWidth } from "get-east-asian-width";
import { printable } from "../../util/text.js";

const SGR = { bold: "1", dim: "2", red: "31", green: "32", yellow: "33", cyan: "36", alarm: "1;31" } as const;
export type Tone = keyof typeof SGR;

/** Colour stays apart from text until `paint`, so all text can be made harmless there, whoever wrote it. */
export type Span = string | { text: string; tone?: Tone };
export type Line = readonly Span[];

export const toned = (text: string, tone: Tone | undefined): Span => ({ text, tone });
export const bold = (text: string): Span => toned(text, "bold");
export const dim = (text: string): Span => toned(text, "dim");
export const red = (text: string): Span => toned(text, "red");
export const green = (text: string): Span => toned(text, "green");
export const yellow = (text: string): Span => toned(text, "yellow");
export const cyan = (text: string): Span => toned(text, "cyan");

export const MARKS = {
  done: green("✔ "),
  failed: red("✖ "),
  stopped: yellow("■ "),
  warning: yellow("! "),
  info: cyan("i "),
};

export const spaces = (count: number): string => " ".repeat(Math.max(0, count));

const PLAIN_ASCII = /^[ -~]*$/;
const ZERO_WIDTH = /[\p{Mn}\p{Me}\p{Cf}]/u;

/** Harmless, and on one line. */
function textOf(span: Span): string {
  const text = typeof span === "string" ? span : span.text;
  return PLAIN_ASCII.test(text) ? text : printable(text).replaceAll("\t", "  ").replaceAll("\n", " ");
}

const toneOf = (span: Span): Tone | undefined => (typeof span === "string" ? undefined : span.tone);

function columnsOf(text: string): number {
  if (PLAIN_ASCII.test(text)) return text.length;
  let columns = 0;
  for (const character of text)
    if (!ZERO_WIDTH.test(character)) columns += eastAsianWidth(character.codePointAt(0) ?? 0);
  return columns;
}

export function widthOf(line: Line): number {
  return line.reduce((sum: number, span) => sum + columnsOf(textOf(span)), 0);
}

export function paint(line: Line, color: boolean): string {
  const painted = line.map((span) => {
    const [text, tone] = [textOf(span), toneOf(span)];
    return color && tone && text ? `\x1b[${SGR[tone]}m${text}\x1b[0m` : text;
  });
  return painted.join("").trimEnd();
}

export function truncate(line: Line, width: number): Line {
  if (widthOf(line) <= width) return line;
  const kept: Span[] = [];
  let room = width - 1;
  for (const span of line) {
    let text = "";
    for (const character of textOf(span)) {
      room -= columnsOf(character);
      if (room < 0) return [...kept, toned(`${text}…`, toneOf(span))];
      text += character;
    }
    kept.push(toned(text, toneOf(span)));
  }
  return kept;
}

/** Exactly `width` columns. */
export function toWidth(line: Line, width: number): Line {
  const cut = truncate(line, width);
  return [...cut, spaces(width - widthOf(cut))];
}

/** Breaks at spaces only, so that a path or a checksum can still be copied. `lead` begins the first line. */
export function wrap(lead: Line, body: Line, width: number): Line[] {
  const indent = widthOf(lead);
  let current: Span[] = [...lead];
  const lines = [current];
  let used = indent;
  let gap = "";
  for (const span of body) {
    for (const word of textOf(span).match(/ +|[^ ]+/g) ?? []) {
      if (word.startsWith(" ")) {
        gap += word;
        continue;
      }
      if (gap && used > indent && used + gap.length + columnsOf(word) > width) {
        current = [spaces(indent)];
        lines.push(current);
        [used, gap] = [indent, ""];
      }
      const last = current.at(-1);
      const tone = toneOf(span);
      if (typeof last === "object" && last.tone === tone)
        current[current.length - 1] = toned(last.text + gap + word, tone);
      else current.push(gap, toned(word, tone));
      used += gap.length + columnsOf(word);
      gap = "";
    }
  }
  return lines;
}

const COLUMN_GAP = 2;
const NARROWEST_COLUMN = 8;

/** Aligns cells, leaving out columns that are empty. With `width`, the widest columns are cut until the rows fit. */
export function table(rows: readonly (readonly Span[])[], width: number = Number.POSITIVE_INFINITY): Line[] {
  const widths: number[] = [];
  for (const row of rows)
    for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, widthOf([cell]));
  let excess = widths.reduce((sum, each) => sum + (each && each + COLUMN_GAP), -COLUMN_GAP) - width;
  for (; excess > 0 && Math.max(...widths) > NARROWEST_COLUMN; excess--) {
    const widest = Math.max(...widths);
    widths[widths.indexOf(widest)] = widest - 1;
  }
  return rows.map((row) =>
    row.flatMap((cell, at) => {
      const columns = widths[at];
      if (!columns) return [];
      return at === row.length - 1 ? truncate([cell], columns) : [...toWidth([cell], columns), spaces(COLUMN_GAP)];
    }),
  );
}
