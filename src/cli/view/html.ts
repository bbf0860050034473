import { printable } from "../../util/text.js";

/** Markup that `html` inserts as it is. */
export class Html {
  constructor(readonly markup: string) {}
}

type Insert = string | number | Html | false | undefined | readonly Insert[];

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;" };

function insert(value: Insert): string {
  if (value instanceof Html) return value.markup;
  if (value === false || value === undefined) return "";
  if (typeof value === "object") return value.map(insert).join("");
  return printable(String(value)).replace(/[&<>"']/g, (character) => ENTITIES[character] ?? "");
}

/** Builds markup in which every inserted text stays text. */
export function html(parts: TemplateStringsArray, ...values: Insert[]): Html {
  return new Html(values.reduce<string>((text, value, at) => text + insert(value) + parts[at + 1], parts[0] ?? ""));
}

export function htmlTable(head: readonly string[], rows: readonly (readonly Insert[])[]): Html {
  const body = rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>\n`);
  return html`<div class="scroll"><table><thead><tr>${head.map((name) => html`<th>${name}</th>`)}</tr></thead>
<tbody>${body}</tbody></table></div>`;
}

export function section(title: string, ...content: Insert[]): Html {
  return html`<section><h2>${title}</h2>${content}</section>\n`;
}

export function folded(summary: string, ...content: Insert[]): Html {
  return html`<details><summary>${summary}</summary>${content}</details>\n`;
}
