import type { z } from "zod";
import { checkExpression, checkTemplate, isTemplate, TemplateError } from "../../ansible/jinja/index.js";
import { isPlainMap } from "../../util/collections.js";
import { NOT_UTF8, UNDECODABLE } from "../../util/read-text.js";
import type { Place } from "./place.js";

export function pathOf(issue: z.core.$ZodIssue): (string | number)[] {
  return issue.path.map((key) => (typeof key === "number" ? key : String(key)));
}

export function readKeywords<T>(schema: z.ZodType<T>, value: Record<string, unknown>, place: Place): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  const path = issue ? pathOf(issue) : [];
  const [key = ""] = path;
  throw place.at(...path).error(key in value ? `${key} ${issue?.message}` : `${key} is missing: it ${issue?.message}`);
}

/** Checks the syntax of every template inside a value. */
export function checkTemplates(value: unknown, place: Place): void {
  if (typeof value === "string") {
    requireDecoded(value, place);
    if (isTemplate(value)) locating(place, () => checkTemplate(value));
  } else if (Array.isArray(value) || isPlainMap(value)) {
    for (const [key, item] of Object.entries(value)) checkTemplates(item, place.at(key));
  }
}

export function checkExpressions(expressions: readonly string[], place: Place): void {
  for (const [at, expression] of expressions.entries()) {
    requireDecoded(expression, place.at(at));
    locating(place.at(at), () => checkExpression(expression));
  }
}

function requireDecoded(text: string, place: Place): void {
  if (text.includes(UNDECODABLE)) throw place.error(NOT_UTF8.message, NOT_UTF8.fix);
}

function locating(place: Place, check: () => void): void {
  try {
    check();
  } catch (error) {
    throw error instanceof TemplateError ? place.error(error.message, error.fix) : error;
  }
}
