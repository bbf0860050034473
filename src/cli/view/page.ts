import { plural } from "../../util/text.js";
import { bold, dim, type Line, paint, type Span, spaces, type Tone, table, toned, wrap } from "./line.js";
import type { Style } from "./style.js";

function toneOfDiffLine(line: string): Tone {
  if (/^(\+\+\+|---) /.test(line)) return "dim";
  if (line.startsWith("@@")) return "cyan";
  if (line.startsWith("+")) return "green";
  return line.startsWith("-") ? "red" : "dim";
}

/** Text that is printed once, from top to bottom. */
export class Page {
  private readonly lines: Line[] = [];

  constructor(readonly style: Style) {}

  /** As it is, however long. */
  line(...spans: Span[]): void {
    this.lines.push(spans);
  }

  wrapped(lead: Line, ...body: Span[]): void {
    this.lines.push(...wrap(lead, body, this.style.width));
  }

  /** Wrapped, with its own line breaks kept. */
  prose(lead: Line, text: string, tone?: Tone): void {
    const indent = lead.map((span) => spaces((typeof span === "string" ? span : span.text).length));
    for (const [at, part] of text.trimEnd().split(/\r?\n/).entries()) {
      this.wrapped(at === 0 ? lead : indent, toned(part, tone));
    }
  }

  gap(): void {
    if (this.lines.at(-1)?.length) this.lines.push([]);
  }

  heading(title: string, aside: string = ""): void {
    this.gap();
    this.wrapped([], bold(title), dim(aside && `  ${aside}`));
  }

  table(indent: number, rows: readonly (readonly Span[])[]): void {
    for (const row of table(rows)) this.line(spaces(indent), ...row);
  }

  /** Someone else's output, set off by a bar. */
  quoted(indent: number, lines: readonly string[], toneOf?: (line: string) => Tone): void {
    for (const line of lines.flatMap((each) => each.trimEnd().split(/\r?\n/))) {
      this.line(spaces(indent), dim("│ "), toned(line, toneOf?.(line)));
    }
  }

  diff(indent: number, diff: string, most: number): void {
    const lines = diff.trimEnd().split("\n");
    this.quoted(indent, lines.slice(0, most), toneOfDiffLine);
    if (lines.length > most) this.more(indent, plural(lines.length - most, "more line"));
  }

  more(indent: number, what: string): void {
    this.wrapped([spaces(indent)], dim(`… and ${what} (--verbose shows all)`));
  }

  /** Ends with a newline. */
  toString(): string {
    return this.lines.map((line) => `${paint(line, this.style.color)}\n`).join("");
  }
}
