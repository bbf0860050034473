import { TemplateError } from "../jinja/errors.js";
import { ExpressionParser } from "../jinja/expression-parser.js";
import { lexExpression } from "../jinja/lexer.js";
import { writtenNumber } from "../jinja/numeral.js";
import type { Expression } from "../jinja/syntax.js";
import { textOf } from "../jinja/values.js";

const INTEGER = /^[-+]?(?:0+|[1-9](?:_?\d)*)$|^0[xX][\da-fA-F]+$|^0[oO][0-7]+$|^0[bB][01]+$/;
const FLOAT = /^[-+]?(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?$/;

/** Reads text as a Python literal, as Ansible does with INI values. Gives undefined when it is not one. */
export function pythonLiteral(text: string): unknown {
  if (INTEGER.test(text) || FLOAT.test(text)) {
    const value = Number(text.replaceAll("_", ""));
    return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? writtenNumber(value, FLOAT.test(text), text) : undefined;
  }
  if (!/^(?:["'[{(]|\d+\s*,|True$|False$|None$)/.test(text)) return undefined;
  try {
    const tokens = lexExpression(text);
    const isPython = tokens.every(({ type, text: word }) =>
      type === "name" ? /^(?:True|False|None)$/.test(word) : type !== "number" || !/^0\d/.test(word),
    );
    return isPython ? constant(new ExpressionParser(tokens).wholeExpression()) : undefined;
  } catch (error) {
    if (error instanceof TemplateError) return undefined;
    throw error;
  }
}

function constant(node: Expression): unknown {
  if (node.kind === "literal") return node.value;
  if (node.kind === "list") return node.items.map(constant);
  if (node.kind === "map") {
    return Object.fromEntries(node.entries.map(([key, value]) => [textOf(constant(key)), constant(value)]));
  }
  const isNegation = node.kind === "operator" && node.operator === "-" && node.left.kind === "literal";
  if (isNegation && constant(node.left) === 0) return -Number(constant(node.right));
  throw new TemplateError("not a literal");
}
