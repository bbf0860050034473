import { isPlainMap } from "../../util/collections.js";
import { shortName } from "./builtin.js";
import type { Expression, Statement } from "./syntax.js";

/** What templates refer to, in every branch, found without rendering them. */
export interface References {
  /** Each variable, with the fields that are taken from it by name: `result.stdout`. */
  paths: { variable: string; path: Expression }[];
  /** The variables that are given a default, or tested for being defined. */
  optional: Set<string>;
  /** Every variable and field. */
  words: Set<string>;
}

const ALLOWS_UNSET = new Set(["default", "d", "defined", "undefined"]);

function variableOf(node: Expression): string | undefined {
  if (node.kind === "name") return node.name;
  return node.kind === "member" && node.key.kind === "literal" ? variableOf(node.of) : undefined;
}

export function referencesIn(statements: readonly Statement[]): References {
  const found: References = { paths: [], optional: new Set(), words: new Set() };
  const locals = new Set(["loop"]);
  function visit(value: unknown, isInPath: boolean): void {
    if (Array.isArray(value)) for (const item of value) visit(item, false);
    if (!isPlainMap(value)) return;
    const node = value as Expression | Statement;
    if (node.kind === "for" || node.kind === "set") for (const name of node.names) locals.add(name);
    if (node.kind === "capture") locals.add(node.name);
    if (node.kind === "name") found.words.add(node.name);
    if (node.kind === "literal" && typeof node.value === "string") found.words.add(node.value);
    if ((node.kind === "filter" || node.kind === "test") && ALLOWS_UNSET.has(shortName(node.name)))
      found.optional.add(variableOf(node.of) ?? "");
    if (node.kind === "call") {
      // The name of a function or a method is no variable or field.
      visit([node.callee.kind === "member" ? node.callee.of : undefined, node.args], false);
      return;
    }
    const variable = node.kind === "name" || node.kind === "member" ? variableOf(node) : undefined;
    if (variable !== undefined && !isInPath) found.paths.push({ variable, path: node as Expression });
    for (const child of Object.values(node)) visit(child, variable !== undefined);
  }
  visit(statements, false);
  return { ...found, paths: found.paths.filter(({ variable }) => !locals.has(variable)) };
}
