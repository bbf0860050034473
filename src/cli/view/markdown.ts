import { printable } from "../../util/text.js";

/** GitHub makes mentions, references, links and emoji of these even when they are escaped, but not inside code. */
const LINKED = /@|#\d|\bGH-\d|:\/\/|\bwww\.|:[\w+-]+:/i;

function longestFence(content: string, least: number): string {
  return "`".repeat((content.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}

/** Inline code, also in a table's cell. */
export function code(content: string): string {
  const line = printable(content).replace(/\s/g, " ");
  if (!/[`|]/.test(line)) return line && `\`${line}\``;
  return `<code>${line.replace(/[!-/:-@[-`{-~]/g, (mark) => `&#${mark.charCodeAt(0)};`)}</code>`;
}

/** Anyone's text on one line, which renders as it was written. */
export function text(content: string): string {
  const escaped = (word: string): string =>
    LINKED.test(word) ? code(word) : word.replace(/[\\`*[\]<>|~&$#]|(?<![a-z\d])_|_(?![a-z\d])/gi, "\\$&");
  return printable(content)
    .trim()
    .replace(/\S+/g, escaped)
    .replace(/^[-+=]|(?<=^\d+)[.)](?=\s|$)/, "\\$&")
    .replaceAll("\n", "<br>");
}

export function fenced(language: string, content: string): string {
  const fence = longestFence(content, 3);
  return `${fence}${language}\n${printable(content).trimEnd()}\n${fence}`;
}

/** The cells are Markdown already. */
export function table(head: readonly string[], rows: readonly (readonly string[])[]): string {
  return [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

/** A list's item, of a first line and the blocks that belong to it. */
export function item(marker: string, ...blocks: readonly string[]): string {
  return `${marker} ${blocks.join("\n\n").replace(/\n(?=.)/g, `\n${" ".repeat(marker.length + 1)}`)}`;
}
