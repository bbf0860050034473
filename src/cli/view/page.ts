import { plural } from "../../util/text.js";
import { bold, dim, type Line, paint, type Span, spaces, type Tone, table, toned, widthOf, wrap } from "./line.js";
import type { Style } from "./style.js";
import { MOST_NAMES, namesOf } from "./words.js";

export const linesOf = (text: string): string[] => text.trimEnd().split(/\r?\n/);

function toneOfDiffLine(line: string): Tone {
  if (/^(\+\+\+|---) /.test(line)) return "dim";
  if (line.startsWith("@@")) return "cyan";
  if (line.startsWith("+")) return "green";
  return line.startsWith("-") ? "red" : "dim";
}

/** Text that is printed once, from top to bottom. */
export class Page {
  private readonly lines: Line[] = [];

  constructor(
    readonly style: Style,
    readonly verbose: boolean = false,
  ) {}

  /** How many of a list to show. */
  most(count: number): number {
    return this.verbose ? Number.POSITIVE_INFINITY : count;
  }

  hosts(items: readonly { host: string }[], noun: string = "host"): string {
    const hosts = items.map(({ host }) => host);
    return namesOf(hosts, noun, this.most(MOST_NAMES));
  }

  /** Yields the first few items, and then names the rest. */
  *some<T>(items: readonly T[], most: number, indent: number, name: (rest: T[]) => string): Generator<T> {
    yield* items.slice(0, this.most(most));
    if (items.length > this.most(most)) this.more(indent, name(items.slice(most)));
  }

  more(indent: number, what: string): void {
    this.wrapped([spaces(indent)], dim(`… and ${what} (--verbose shows all)`));
  }

  /** As it is, however long. */
  line(...spans: Span[]): void {
    this.lines.push(spans);
  }

  wrapped(lead: Line, ...body: Span[]): void {
    this.lines.push(...wrap(lead, body, this.style.width));
  }

  /** Wrapped, with its own line breaks kept. */
  prose(lead: Line, text: string, tone?: Tone): void {
    for (const [at, part] of linesOf(text).entries())
      this.wrapped(at === 0 ? lead : [spaces(widthOf(lead))], toned(part, tone));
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

  /** A line of someone else's output, set off by a bar. */
  quoted(indent: number, line: string, tone?: Tone): void {
    this.line(spaces(indent), dim("│ "), toned(line.trimEnd(), tone));
  }

  diff(indent: number, diff: string, most: number): void {
    for (const line of this.some(diff.trimEnd().split("\n"), most, indent, (rest) => plural(rest.length, "more line")))
      this.quoted(indent, line, toneOfDiffLine(line));
  }

  /** Ends with a newline. */
  toString(): string {
    return this.lines.map((line) => `${paint(line, this.style.color)}\n`).join("");
  }
}
