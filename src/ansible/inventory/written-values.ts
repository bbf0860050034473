import { isPlainMap } from "../../util/collections.js";
import { NOT_UTF8, UNDECODABLE } from "../../util/read-text.js";
import { isTemplate, TemplateError, UndefinedError } from "../jinja/index.js";
import { pythonLiteral } from "./python-literal.js";

/** About a variable's value as it was written: what it holds, and how much of it an error may show. */

/** As a password may. One that is just `{{ another }}` gives nothing away. */
export function hasStrayBraces(value: unknown): boolean {
  return textsIn(value).some((text) => isTemplate(text) && !/^\{\{ .* \}\}$/.test(text));
}

export function withoutText(error: unknown): unknown {
  if (!(error instanceof TemplateError)) return error;
  return new (error instanceof UndefinedError ? UndefinedError : TemplateError)(
    "its template has a fault or needs an unset variable, which is not shown since it is secret",
    { fix: "If its braces are plain text, mark it !unsafe." },
  );
}

export function wellEncoded(text: string): string {
  if (!text.includes(UNDECODABLE)) return text;
  throw new TemplateError(`it ${NOT_UTF8.message}`, NOT_UTF8);
}

/** The strings in a value that may be templates. */
export function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  if (Array.isArray(value)) return value.flatMap(textsIn);
  return isPlainMap(value) && !("__ansible_unsafe" in value) ? Object.values(value).flatMap(textsIn) : [];
}

/** Inventories build lists by printing them, `[{% for ... %}'{{ x }}',{% endfor %}]`, and Ansible reads those back. */
export function asData(template: string, rendered: unknown): unknown {
  const isPrintedData = typeof rendered === "string" && /^[[{]/.test(rendered) && /\{%-?\s*for\b/.test(template);
  return isPrintedData ? (pythonLiteral(rendered.trim()) ?? rendered) : rendered;
}

/** Shows a template from its first brace, since the plain text before it may be anything. */
export function excerpt(text: string): string {
  const shown = text.slice(Math.max(0, text.search(/\{[{%]/))).split("\n", 1)[0] ?? "";
  return `\`${shown.length > 100 ? `${shown.slice(0, 100)}...` : shown}\``;
}
