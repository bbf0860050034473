import { isPlainMap } from "../../util/collections.js";
import { TemplateError, UndefinedError } from "./errors.js";
import { Numeral } from "./numeral.js";

export const MAX_RENDERED_LENGTH = 16 * 1024 * 1024;
export const MAX_ITEMS = 1_000_000;

/** What a missing name evaluates to. Using it for anything but `default` or `is defined` throws. */
export class Undefined {
  constructor(
    readonly reason: string,
    /** `x if false` has no value, yet prints as nothing. */
    readonly isBlank = false,
  ) {}
}

/** A map whose values are worked out on demand, such as `hostvars`. `get` gives undefined for a missing key. */
export class LazyMap {
  constructor(
    readonly keys: () => readonly string[],
    readonly get: (key: string) => unknown,
  ) {}
}

export type MapValue = Record<string, unknown> | LazyMap;

export function defined<Value>(value: Value): Value {
  if (value instanceof Undefined && !value.isBlank) throw new UndefinedError(value.reason);
  return value;
}

export function isMapValue(value: unknown): value is MapValue {
  return value instanceof LazyMap || isPlainMap(value);
}

/** Own keys only, so that no template reaches a prototype. */
export function valueAt(map: MapValue, key: string): unknown {
  if (map instanceof LazyMap) return map.get(key);
  return Object.hasOwn(map, key) ? map[key] : undefined;
}

function keysOf(map: MapValue): readonly string[] {
  return map instanceof LazyMap ? map.keys() : Object.keys(map);
}

export function entriesOf(value: unknown): [string, unknown][] {
  if (!isMapValue(value)) throw wrongType("a map", value);
  return keysOf(value).map((key) => [key, valueAt(value, key)]);
}

export function mapValues(value: MapValue, change: (item: unknown) => unknown): Record<string, unknown> {
  return Object.fromEntries(entriesOf(value).map(([key, item]) => [key, change(item)]));
}

export function itemsOf(value: unknown): readonly unknown[] {
  if (Array.isArray(value)) return value;
  if (typeof value === "string") return [...value];
  if (isMapValue(value)) return keysOf(value);
  throw wrongType("a list", value);
}

export function isNumeric(value: unknown): value is number | boolean | Numeral {
  return typeof value === "number" || typeof value === "boolean" || value instanceof Numeral;
}

export function isFloat(value: unknown): boolean {
  return value instanceof Numeral ? value.isFloat : typeof value === "number" && !Number.isInteger(value);
}

export function numberOf(value: unknown): number {
  if (!isNumeric(value)) throw wrongType("a number", value);
  return value instanceof Numeral ? value.value : Number(value);
}

export function typeName(value: unknown): string {
  if (defined(value) === null || value === undefined || value instanceof Undefined) return "NoneType";
  if (typeof value === "string") return "str";
  if (typeof value === "boolean") return "bool";
  if (isNumeric(value)) return isFloat(value) ? "float" : "int";
  return Array.isArray(value) ? "list" : "dict";
}

export function wrongType(wanted: string, value: unknown): TemplateError {
  return new TemplateError(`expected ${wanted} but got ${typeName(value)}`);
}

export function isTruthy(value: unknown): boolean {
  if (defined(value) instanceof Undefined) return false;
  if (Array.isArray(value)) return value.length > 0;
  if (isMapValue(value)) return keysOf(value).length > 0;
  return Boolean(value instanceof Numeral ? value.value : value);
}

/** Ansible's words for yes and no; undefined for anything else. */
export function parseBoolean(value: unknown): boolean | undefined {
  const word = textOf(value).trim().toLowerCase();
  if (/^(?:y|yes|on|t|true|1|1\.0)$/.test(word)) return true;
  return /^(?:n|no|off|f|false|0|0\.0)$/.test(word) ? false : undefined;
}

export function checkSize(size: number, limit: number): void {
  if (size > limit) throw new TemplateError(`the result is longer than the limit of ${limit}`);
}

export function joinTexts<Item>(items: readonly Item[], separator: string, show: (item: Item) => string): string {
  let joined = "";
  items.forEach((item, at) => {
    joined += (at > 0 ? separator : "") + show(item);
    checkSize(joined.length, MAX_RENDERED_LENGTH);
  });
  return joined;
}

/** As Python's `str` prints it. */
export function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  if (defined(value) instanceof Undefined) return "";
  if (value === null || value === undefined) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${joinTexts(value, ", ", represent)}]`;
  if (!isMapValue(value)) return String(value);
  return `{${joinTexts(entriesOf(value), ", ", ([key, item]) => `${represent(key)}: ${represent(item)}`)}}`;
}

export function represent(value: unknown): string {
  if (typeof value !== "string") return textOf(value);
  const quoted = JSON.stringify(value);
  if (value.includes("'") && !value.includes('"')) return quoted;
  return `'${quoted.slice(1, -1).replaceAll('\\"', '"').replaceAll("'", "\\'")}'`;
}

/** Turns an evaluated value into plain JSON-like data. */
export function toPlain(value: unknown): unknown {
  let count = 0;
  const convert = (item: unknown): unknown => {
    if (typeof item !== "object") return item;
    checkSize(++count, MAX_ITEMS);
    if (defined(item) instanceof Undefined) return "";
    if (item instanceof Numeral) return item.value;
    if (Array.isArray(item)) return item.map(convert);
    return isMapValue(item) ? mapValues(item, convert) : item;
  };
  return convert(value);
}

export function equals(left: unknown, right: unknown): boolean {
  if (defined(left) === defined(right)) return true;
  if (isNumeric(left) && isNumeric(right)) return numberOf(left) === numberOf(right);
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, at) => equals(item, right[at]));
  }
  if (!isMapValue(left) || !isMapValue(right)) return false;
  const keys = keysOf(left);
  return keys.length === keysOf(right).length && keys.every((key) => equals(valueAt(left, key), valueAt(right, key)));
}

export function compare(left: unknown, right: unknown): number {
  if (isNumeric(left) && isNumeric(right)) return numberOf(left) - numberOf(right);
  if (typeof left === "string" && typeof right === "string") return left < right ? -1 : Number(left > right);
  if (!Array.isArray(left) || !Array.isArray(right)) {
    throw new TemplateError(`cannot compare ${typeName(left)} with ${typeName(right)}`);
  }
  const at = left.findIndex((item, index) => index < right.length && !equals(item, right[index]));
  return at < 0 ? left.length - right.length : compare(left[at], right[at]);
}

export function contains(container: unknown, item: unknown): boolean {
  if (typeof container === "string") {
    if (typeof item !== "string") throw wrongType("text on the left of `in`", item);
    return container.includes(item);
  }
  if (isMapValue(container)) return valueAt(container, textOf(item)) !== undefined;
  if (typeof item === "string") return itemsOf(container).includes(item);
  return itemsOf(container).some((candidate) => equals(candidate, item));
}

export function member(of: unknown, key: unknown): unknown {
  if (of instanceof Undefined) return of;
  if (key instanceof Undefined) return key;
  let found: unknown;
  if (isMapValue(of)) found = valueAt(of, textOf(key));
  else if ((Array.isArray(of) || typeof of === "string") && isNumeric(key)) found = itemsOf(of).at(numberOf(key));
  return found === undefined ? new Undefined(`the ${typeName(of)} has no ${represent(key)}`) : found;
}

/** Follows a dotted path, as `attribute=` arguments do. */
export function attributeOf(value: unknown, path: unknown): unknown {
  if (path === undefined || path === null) return value;
  return textOf(path)
    .split(".")
    .reduce((found, key) => member(found, /^\d+$/.test(key) ? Number(key) : key), value);
}
