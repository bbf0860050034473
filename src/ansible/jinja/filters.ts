import { stringify } from "yaml";
import { parseYaml } from "../yaml/parse.js";
import { type Builtin, builtin, registry, withParameters } from "./builtin.js";
import { COLLECTION_FILTERS } from "./collection-filters.js";
import { TemplateError } from "./errors.js";
import { float, Numeral } from "./numeral.js";
import { onText, TEXT_FILTERS } from "./text-filters.js";
import {
  attributeOf,
  compare,
  entriesOf,
  isFloat,
  isMapValue,
  isNumeric,
  isTruthy,
  itemsOf,
  joinTexts,
  numberOf,
  textOf,
  toPlain,
  typeName,
  Undefined,
} from "./values.js";

function parseNumber(value: unknown): number | undefined {
  if (isNumeric(value)) return numberOf(value);
  const isDecimal = typeof value === "string" && /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i.test(value.trim());
  return isDecimal ? Number(value) : undefined;
}

/** Python rounds a half to the even neighbour. */
function roundHalfEven(value: number): number {
  return Math.abs(value % 1) === 0.5 ? 2 * Math.round(value / 2) : Math.round(value);
}

/** JSON spaced as Python writes it. */
function toJson(value: unknown, indent: number | undefined, sortKeys: boolean, margin = "\n"): string {
  const inner = indent === undefined ? "" : margin + " ".repeat(indent);
  const show = (item: unknown): string => toJson(item, indent, sortKeys, inner);
  const wrap = (body: string): string => (body && inner ? inner + body + margin : body);
  const comma = `,${inner || " "}`;
  if (Array.isArray(value)) return `[${wrap(joinTexts(value, comma, show))}]`;
  if (!isMapValue(value)) return value instanceof Numeral ? String(value) : JSON.stringify(toPlain(value) ?? null);
  const entries = entriesOf(value);
  if (sortKeys) entries.sort(([left], [right]) => compare(left, right));
  return `{${wrap(joinTexts(entries, comma, ([key, item]) => `${JSON.stringify(key)}: ${show(item)}`))}}`;
}

function jsonFilter(usualIndent: number | undefined, usuallySorted: boolean): Builtin {
  return builtin(
    "indent sort_keys ensure_ascii",
    (value, indent = usualIndent, sortKeys = usuallySorted, ascii = true) => {
      const width = isNumeric(indent) ? Math.min(Math.max(numberOf(indent), 0), 100) : undefined;
      const json = toJson(value, width, isTruthy(sortKeys));
      const escaped = (letter: string): string => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
      return isTruthy(ascii) ? json.replace(/[\u0080-\uffff]/g, escaped) : json;
    },
  );
}

function fromJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may be a secret.
    throw new TemplateError("from_json was given text that is not JSON");
  }
}

function yamlFilter(usualIndent: number): Builtin {
  return builtin("indent width sort_keys", (value, indent = usualIndent, _width, sortKeys = true) =>
    stringify(toPlain(value), {
      version: "1.1",
      indent: Math.min(Math.max(numberOf(indent), 2), 9),
      indentSeq: false,
      lineWidth: 0,
      sortMapEntries: isTruthy(sortKeys),
    }),
  );
}

const map: Builtin = (value, [name, ...args], named) => {
  if (name !== undefined) return itemsOf(value).map((item) => findFilter(textOf(name))(item, args, named));
  if (!named.has("attribute")) throw new TemplateError("map needs a filter's name or attribute=");
  return itemsOf(value)
    .map((item) => attributeOf(item, named.get("attribute")))
    .map((item) => (item instanceof Undefined && named.has("default") ? named.get("default") : item));
};

export const findFilter: (name: string) => Builtin = registry("filter", TEXT_FILTERS, COLLECTION_FILTERS, {
  map,
  "default d": withParameters("default_value boolean", (value, fallback = "", ifFalse) =>
    value instanceof Undefined || (isTruthy(ifFalse) && !isTruthy(value)) ? fallback : value,
  ),
  mandatory: withParameters("msg", (value, message) => {
    if (value instanceof Undefined) throw new TemplateError(textOf(message ?? value.reason));
    return value;
  }),
  ternary: withParameters("true_val false_val none_val", (value, yes = null, no = null, none) => {
    if (value === null && none !== undefined) return none;
    return isTruthy(value) ? yes : no;
  }),
  bool: builtin("", (value) => (value === null ? null : /^(?:yes|on|true|1)$/i.test(textOf(value)))),
  int: builtin("default base", (value, fallback = 0, base = 10) => {
    const isOtherBase = typeof value === "string" && base !== 10;
    const number = isOtherBase ? Number.parseInt(value.replace(/^0[ob]/, ""), numberOf(base)) : parseNumber(value);
    return number === undefined || Number.isNaN(number) ? fallback : Math.trunc(number);
  }),
  float: builtin("default", (value, fallback = float(0)) => {
    const number = parseNumber(value);
    return number === undefined ? fallback : float(number);
  }),
  abs: builtin("", (value) => (isFloat(value) ? float(Math.abs(numberOf(value))) : Math.abs(numberOf(value)))),
  round: builtin("precision method", (value, precision = 0, method = "common") => {
    const scale = 10 ** numberOf(precision);
    const round = method === "ceil" ? Math.ceil : method === "floor" ? Math.floor : roundHalfEven;
    const rounded = round(numberOf(value) * scale) / scale;
    return isFloat(value) || method !== "common" ? float(rounded) : rounded;
  }),
  type_debug: builtin("", typeName),
  to_json: jsonFilter(undefined, false),
  tojson: jsonFilter(undefined, true),
  to_nice_json: jsonFilter(4, true),
  from_json: onText("", fromJson),
  to_yaml: yamlFilter(2),
  to_nice_yaml: yamlFilter(4),
  from_yaml: builtin("", (value) => (typeof value === "string" ? parseYaml(value, "from_yaml").value : value)),
});
