import { withinTime } from "../../util/time-limit.js";
import { type Scope, shortName } from "./builtin.js";
import { NotYetKnownError, TemplateError } from "./errors.js";
import { isTemplate } from "./escape.js";
import { Evaluator, joinOutput, SCOPED_FILTERS } from "./evaluator.js";
import { ExpressionParser } from "./expression-parser.js";
import { findFilter } from "./filters.js";
import { lexExpression, lexTemplate } from "./lexer.js";
import { type References, referencesIn } from "./references.js";
import type { Statement } from "./syntax.js";
import { TemplateParser } from "./template-parser.js";
import { findTest } from "./tests.js";
import { defined, isTruthy, Undefined } from "./values.js";

export type { Scope } from "./builtin.js";
export { NOT_YET_KNOWN, NotYetKnownError, TemplateError, UndefinedError } from "./errors.js";
export { escapeTemplate, isTemplate } from "./escape.js";

const MAX_CACHED_TEMPLATES = 10_000;
const parsedTemplates = new Map<string, Statement[]>();

/** Throws a TemplateError, which is an InputError, on bad syntax or an unknown filter or test. */
export function checkTemplate(text: string): void {
  const parser = new TemplateParser(lexTemplate(text));
  parser.wholeTemplate();
  checkNames(parser);
}

/** The same for a bare expression, as `when` takes. */
export function checkExpression(text: string): void {
  if (isWrapped(text)) checkTemplate(text);
  else {
    const parser = new ExpressionParser(lexExpression(text));
    parser.wholeExpression();
    checkNames(parser);
  }
}

/** A template whose whole output is one expression gives that value with its type; any other gives text. */
export function renderTemplate(text: string, scope: Scope): unknown {
  if (!isTemplate(text)) return text;
  return withinLimits(text, () => {
    const output = new Evaluator(scope).run(parse(text));
    const [only] = output;
    return output.length === 1 && !(only instanceof Undefined) ? only : joinOutput(output);
  });
}

export function testExpression(text: string, scope: Scope): boolean {
  if (!isWrapped(text)) {
    const expression = new ExpressionParser(lexExpression(text)).wholeExpression();
    return withinLimits(text, () => isTruthy(new Evaluator(scope).evaluate(expression)));
  }
  // Ansible would evaluate the rendered text again, which lets a host's output become code.
  const result = renderTemplate(text.trim(), scope);
  if (typeof result !== "string") return isTruthy(result);
  if (/^(?:true|false)$/i.test(result)) return result.toLowerCase() === "true";
  throw new TemplateError("a condition in {{ }} must give true or false", { fix: "Write it without {{ }}." });
}

/** A bare expression, as `when` takes, in a template's braces. */
export function asTemplate(expression: string): string {
  return isWrapped(expression) ? expression : `{{ ${expression} }}`;
}

export function referencesOf(templates: readonly string[]): References {
  return withinStack(() => referencesIn(templates.filter(isTemplate).flatMap(parse)));
}

/** For templates that cannot be rendered yet: throws if any branch needs something unset, that neither they nor `guards` allow for. */
export function requireSet(templates: readonly string[], guards: readonly string[], scope: Scope): void {
  const { optional } = referencesOf([...templates, ...guards]);
  for (const { variable, path } of referencesOf(templates).paths) {
    try {
      const value = new Evaluator(scope).evaluate(path);
      if (!optional.has(variable)) defined(value);
    } catch (error) {
      if (!(error instanceof NotYetKnownError)) throw error;
    }
  }
}

/** True when the braces are outside string literals. */
function isWrapped(expression: string): boolean {
  return /\{[{%]/.test(expression.replace(/'[^']*'|"[^"]*"/g, ""));
}

function parse(text: string): Statement[] {
  const statements = parsedTemplates.get(text) ?? new TemplateParser(lexTemplate(text)).wholeTemplate();
  if (parsedTemplates.size < MAX_CACHED_TEMPLATES) parsedTemplates.set(text, statements);
  return statements;
}

function checkNames(parser: ExpressionParser): void {
  for (const { kind, name } of parser.used) {
    if (kind === "test") findTest(name);
    else if (!SCOPED_FILTERS.has(shortName(name))) findFilter(name);
  }
}

function withinLimits<Result>(text: string, work: () => Result): Result {
  // Timing costs a thread, and only a call, filter, test or statement can be slow.
  if (!/[(|]|\bis\b|\{%/.test(text)) return withinStack(work);
  const fix = "Look for nested loops, or a regular expression that backtracks.";
  return withinTime(
    () => withinStack(work),
    (limit) => new TemplateError(`it ${limit}`, { fix }),
  );
}

/** A list that holds itself, or a chain of thousands of operators, overflows the stack. */
export function withinStack<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof RangeError ? new TemplateError("the value is too large or too deeply nested") : error;
  }
}
