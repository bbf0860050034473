import { TemplateError } from "./errors.js";
import { float } from "./numeral.js";
import {
  checkSize,
  compare,
  contains,
  equals,
  isFloat,
  isMapValue,
  itemsOf,
  joinTexts,
  MAX_ITEMS,
  MAX_RENDERED_LENGTH,
  member,
  numberOf,
  represent,
  textOf,
} from "./values.js";

export function operate(operator: string, left: unknown, right: unknown): unknown {
  switch (operator) {
    case "==":
      return equals(left, right);
    case "!=":
      return !equals(left, right);
    case "<":
      return compare(left, right) < 0;
    case "<=":
      return compare(left, right) <= 0;
    case ">":
      return compare(left, right) > 0;
    case ">=":
      return compare(left, right) >= 0;
    case "in":
      return contains(right, left);
    case "~":
      return joinTexts([left, right], "", textOf);
    default:
      return onSequences(operator, left, right) ?? arithmetic(operator, left, right);
  }
}

function onSequences(operator: string, left: unknown, right: unknown): unknown {
  if (operator === "%" && typeof left === "string") return format(left, Array.isArray(right) ? right : [right]);
  if (operator === "+" && typeof left === "string" && typeof right === "string") return operate("~", left, right);
  if (operator === "+" && Array.isArray(left) && Array.isArray(right)) {
    checkSize(left.length + right.length, MAX_ITEMS);
    return [...left, ...right];
  }
  if (operator !== "*") return undefined;
  const [sequence, count] = typeof left === "number" ? [right, left] : [left, right];
  if (typeof sequence !== "string" && !Array.isArray(sequence)) return undefined;
  const times = sequence.length === 0 ? 0 : Math.max(0, numberOf(count));
  checkSize(sequence.length * times, typeof sequence === "string" ? MAX_RENDERED_LENGTH : MAX_ITEMS);
  return typeof sequence === "string" ? sequence.repeat(times) : Array.from({ length: times }, () => sequence).flat();
}

function arithmetic(operator: string, left: unknown, right: unknown): unknown {
  const [a, b] = [numberOf(left), numberOf(right)];
  if (b === 0 && ["/", "//", "%"].includes(operator)) throw new TemplateError("division by zero");
  const results: Record<string, number> = {
    "+": a + b,
    "-": a - b,
    "*": a * b,
    "/": a / b,
    "//": Math.floor(a / b),
    "%": a - b * Math.floor(a / b),
    "**": a ** b,
  };
  const result = results[operator] ?? Number.NaN;
  if (!Number.isFinite(result)) throw new TemplateError(`the result of ${operator} is out of range`);
  return operator === "/" || isFloat(left) || isFloat(right) ? float(result) : result;
}

export function slice(of: unknown, [start, stop, stride]: readonly (number | undefined)[]): unknown {
  const items = itemsOf(of);
  const step = stride ?? 1;
  if (step === 0) throw new TemplateError("a slice's step cannot be zero");
  const [lowest, highest] = step > 0 ? [0, items.length] : [-1, items.length - 1];
  const clamp = (at: number): number => Math.min(highest, Math.max(lowest, at < 0 ? at + items.length : at));
  const from = start === undefined ? (step > 0 ? lowest : highest) : clamp(start);
  const to = stop === undefined ? (step > 0 ? highest : lowest) : clamp(stop);
  const picked = range(from, to, step).map((at) => items[at]);
  return typeof of === "string" ? picked.join("") : picked;
}

export function range(from: number, to: number, step: number): number[] {
  if (step === 0) throw new TemplateError("a range's step cannot be zero");
  const length = Math.max(0, Math.ceil((to - from) / step));
  checkSize(length, MAX_ITEMS);
  return Array.from({ length }, (_, at) => from + at * step);
}

/** Python's `%` formatting. */
export function format(pattern: string, values: readonly unknown[]): string {
  let next = 0;
  const directive = /%(?:\((\w+)\))?([-0]?)(\d{0,3})(?:\.(\d{1,2}))?([%sdifxor])/g;
  return pattern.replace(directive, (_, key, flag, width, precision, type) => {
    if (type === "%") return "%";
    const value = key && isMapValue(values[0]) ? member(values[0], key) : values[next++];
    if (value === undefined) throw new TemplateError("not enough values for the format");
    const text = convert(value, type, precision === undefined ? undefined : Number(precision));
    if (flag === "-") return text.padEnd(Number(width));
    if (flag !== "0" || type === "s") return text.padStart(Number(width));
    return text.startsWith("-") ? `-${text.slice(1).padStart(width - 1, "0")}` : text.padStart(Number(width), "0");
  });
}

function convert(value: unknown, type: string, precision: number | undefined): string {
  if (type === "s") return textOf(value).slice(0, precision);
  if (type === "r") return represent(value);
  if (type === "f") return numberOf(value).toFixed(precision ?? 6);
  return Math.trunc(numberOf(value)).toString(type === "x" ? 16 : type === "o" ? 8 : 10);
}
