import type { Variables } from "../ansible/inventory/types.js";
import { parseDuration } from "../util/duration.js";
import { InputError } from "../util/errors.js";

/** The kinds of value that a setting can have. */

export interface Kind<T> {
  expected: string;
  parse(value: unknown): T | undefined;
}

export const duration: Kind<number> = {
  expected: "a duration such as 90s or 5m",
  parse: (value) => parseDuration(String(value)),
};
export const text: Kind<string> = {
  expected: "text",
  parse: (value) => (typeof value === "string" ? value : undefined),
};
export const share: Kind<string> = {
  expected: "a count or a share, such as 3 or 10%",
  parse: (value) => parseShare(String(value)),
};
export const integer: Kind<number> = {
  expected: "a whole number",
  parse: (value) => (/^-?\d+$/.test(String(value)) ? Number(value) : undefined),
};
export const count: Kind<number> = {
  expected: "a whole number from 1",
  parse: (value) => (/^[1-9]\d*$/.test(String(value)) ? Number(value) : undefined),
};
export const yesOrNo: Kind<boolean> = {
  expected: "true or false",
  parse(value) {
    if (/^(true|yes|on|1)$/i.test(String(value))) return true;
    return /^(false|no|off|0)$/i.test(String(value)) ? false : undefined;
  },
};
export const words: Kind<string[]> = {
  expected: "a list, or names with commas between them",
  parse(value) {
    const items = typeof value === "string" ? value.split(",") : value;
    if (!Array.isArray(items) || items.some((item) => typeof item !== "string")) return undefined;
    return items.map((item: string) => item.trim()).filter((item) => item !== "");
  },
};

export function parseShare(value: string): string | undefined {
  return /^([1-9]\d*|([1-9]\d?|100)%)$/.test(value) ? value : undefined;
}

export function readVariable<T>(vars: Variables, name: string, kind: Kind<T>): T | undefined {
  const value = vars.get(name);
  if (value === undefined || value === null) return undefined;
  const parsed = kind.parse(value);
  if (parsed !== undefined) return parsed;
  throw new InputError(`${vars.origin(name) ?? "inventory"}: ${name} is ${JSON.stringify(value)}`, {
    fix: `Make it ${kind.expected}.`,
  });
}
