import { type Builtin, builtin, regexFlags, registry, withParameters } from "./builtin.js";
import { TemplateError } from "./errors.js";
import { operate } from "./operators.js";
import { pythonRegex } from "./regex.js";
import {
  compare,
  contains,
  equals,
  isMapValue,
  isTruthy,
  itemsOf,
  numberOf,
  parseBoolean,
  textOf,
  typeName,
  Undefined,
  valueAt,
  wrongType,
} from "./values.js";

const OPERATORS = {
  "== = eq equalto": "==",
  "!= <> ne": "!=",
  "< lt lessthan": "<",
  "<= le": "<=",
  "> gt greaterthan": ">",
  ">= ge": ">=",
};

function isType(...names: string[]): Builtin {
  return withParameters("", (value) => !(value instanceof Undefined) && names.includes(typeName(value)));
}

function resultHas(key: string, wanted: boolean): Builtin {
  return builtin("", (result) => {
    if (!isMapValue(result)) throw wrongType("a registered result", result);
    return isTruthy(valueAt(result, key)) === wanted;
  });
}

function matches(flag: "y" | ""): Builtin {
  return builtin("pattern ignorecase multiline", (value, pattern, ignorecase, multiline) =>
    pythonRegex(textOf(pattern), flag + regexFlags(ignorecase, multiline)).test(textOf(value)),
  );
}

function truthy(value: unknown, convertBool: unknown): boolean {
  return (isTruthy(convertBool) ? parseBoolean(value) : undefined) ?? isTruthy(value);
}

function versionParts(version: string): (string | number)[] {
  return (version.match(/\d+|[a-z]+|[^\da-z.]+/g) ?? []).map((part) => (/^\d/.test(part) ? Number(part) : part));
}

/** A release sorts after its pre-releases, and build metadata does not count. */
function semanticParts(version: string): unknown[] {
  const [, core, prerelease] = /^(\d+\.\d+\.\d+)(?:-([^+]+))?(?:\+.+)?$/.exec(version) ?? [];
  if (!core) throw new TemplateError(`${version} is not a semantic version`);
  const labels = (prerelease?.split(".") ?? []).map((label) => (/^\d+$/.test(label) ? [0, Number(label)] : [1, label]));
  return [versionParts(core), prerelease ? 0 : 1, labels];
}

const version = builtin("version operator strict version_type", (value, other, word = "eq", _strict, type) => {
  const operator = Object.entries(OPERATORS).find(([words]) => words.split(" ").includes(textOf(word)))?.[1];
  if (!operator) throw new TemplateError(`unknown version operator ${textOf(word)}`);
  if (!isTruthy(value) || !isTruthy(other)) throw new TemplateError("a version cannot be empty");
  const parts = type === "semver" || type === "semantic" ? semanticParts : versionParts;
  return operate(operator, compare(parts(textOf(value)), parts(textOf(other))), 0);
});

export const findTest = registry(
  "test",
  Object.fromEntries(
    Object.entries(OPERATORS).map(([names, operator]) => [
      names,
      builtin("other", (value, other) => operate(operator, value, other)),
    ]),
  ),
  {
    defined: withParameters("", (value) => !(value instanceof Undefined)),
    undefined: withParameters("", (value) => value instanceof Undefined),
    none: isType("NoneType"),
    string: isType("str"),
    boolean: isType("bool"),
    integer: isType("int"),
    float: isType("float"),
    number: isType("int", "float", "bool"),
    mapping: isType("dict"),
    "sequence iterable": isType("list", "str", "dict"),
    true: withParameters("", (value) => value === true),
    false: withParameters("", (value) => value === false),
    sameas: builtin("other", (value, other) => typeName(value) === typeName(other) && equals(value, other)),
    truthy: builtin("convert_bool", truthy),
    falsy: builtin("convert_bool", (value, convertBool) => !truthy(value, convertBool)),
    even: builtin("", (value) => numberOf(value) % 2 === 0),
    odd: builtin("", (value) => Math.abs(numberOf(value) % 2) === 1),
    divisibleby: builtin("num", (value, divisor) => numberOf(value) % numberOf(divisor) === 0),
    lower: builtin("", (value) => /\p{Ll}/u.test(textOf(value)) && !/\p{Lu}/u.test(textOf(value))),
    upper: builtin("", (value) => /\p{Lu}/u.test(textOf(value)) && !/\p{Ll}/u.test(textOf(value))),
    abs: builtin("", (value) => textOf(value).startsWith("/")),
    in: builtin("seq", (value, container) => contains(container, value)),
    contains: builtin("value", contains),
    "subset issubset": builtin("b", (value, other) => itemsOf(value).every((item) => contains(other, item))),
    "superset issuperset": builtin("b", (value, other) => itemsOf(other).every((item) => contains(value, item))),
    any: builtin("", (value) => itemsOf(value).some(isTruthy)),
    all: builtin("", (value) => itemsOf(value).every(isTruthy)),
    match: matches("y"),
    "search regex": matches(""),
    "version version_compare": version,
    "failed failure": resultHas("failed", true),
    "succeeded success successful": resultHas("failed", false),
    "changed change": resultHas("changed", true),
    "skipped skip": resultHas("skipped", true),
    unreachable: resultHas("unreachable", true),
    reachable: resultHas("unreachable", false),
  },
);
