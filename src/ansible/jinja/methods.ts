import { builtin, type Named, registry } from "./builtin.js";
import { TemplateError } from "./errors.js";
import { onText, STRING_OPERATIONS, strip } from "./text-filters.js";
import {
  checkSize,
  entriesOf,
  equals,
  isMapValue,
  itemsOf,
  joinTexts,
  member,
  numberOf,
  textOf,
  Undefined,
  wrongType,
} from "./values.js";

const findStringMethod = registry("method of text", STRING_OPERATIONS, {
  strip: onText("chars", (text, characters) => strip(text, characters, "both")),
  lstrip: onText("chars", (text, characters) => strip(text, characters, "start")),
  rstrip: onText("chars", (text, characters) => strip(text, characters, "end")),
  startswith: onText("prefix", (text, prefixes) => [prefixes].flat().some((prefix) => text.startsWith(textOf(prefix)))),
  endswith: onText("suffix", (text, suffixes) => [suffixes].flat().some((suffix) => text.endsWith(textOf(suffix)))),
  find: onText("sub", (text, part) => text.indexOf(textOf(part))),
  count: onText("sub", (text, part) => text.split(textOf(part)).length - 1),
  isdigit: onText("", (text) => /^\d+$/.test(text)),
  splitlines: onText("", (text) => (text === "" ? [] : text.replace(/\r?\n$/, "").split(/\r?\n/))),
  join: onText("iterable", (separator, items) => joinTexts(itemsOf(items), separator, textOf)),
  zfill: onText("width", (text, width) => {
    checkSize(numberOf(width), 1000);
    return text.padStart(numberOf(width), "0");
  }),
  rsplit: onText("sep maxsplit", (text, separator = " ", most = -1) => {
    const parts = text.split(textOf(separator));
    const head = numberOf(most) < 0 ? 1 : Math.max(1, parts.length - numberOf(most));
    return [parts.slice(0, head).join(textOf(separator)), ...parts.slice(head)];
  }),
  format: (pattern, positional, named) => {
    let next = 0;
    return textOf(pattern).replace(/\{\{|\}\}|\{(\w*)(?::(0?)(\d{1,3})d)?\}|\{/g, (field, key, zero, width) => {
      if (field === "{") throw new TemplateError("format() knows only {}, {0}, {name} and {:02d}");
      if (key === undefined) return field.charAt(0);
      const value = /^\d*$/.test(key) ? positional[key === "" ? next++ : Number(key)] : named.get(key);
      if (value === undefined) throw new TemplateError(`format() has no value for ${field}`);
      return textOf(value).padStart(Number(width ?? 0), zero || " ");
    });
  },
});

const findListMethod = registry("method of a list", {
  count: builtin("value", (list, value) => itemsOf(list).filter((item) => equals(item, value)).length),
  index: builtin("value", (list, value) => {
    const at = itemsOf(list).findIndex((item) => equals(item, value));
    if (at < 0) throw new TemplateError("index() was given a value that is not in the list");
    return at;
  }),
});

const findMapMethod = registry("method of a map", {
  keys: builtin("", itemsOf),
  values: builtin("", (map) => entriesOf(map).map(([, value]) => value)),
  items: builtin("", entriesOf),
  get: builtin("key default", (map, key, fallback = null) => {
    const found = member(map, key);
    return found instanceof Undefined ? fallback : found;
  }),
});

/** Python's methods that change nothing. */
export function callMethod(of: unknown, name: string, positional: readonly unknown[], named: Named): unknown {
  if (typeof of === "string") return findStringMethod(name)(of, positional, named);
  if (Array.isArray(of)) return findListMethod(name)(of, positional, named);
  if (isMapValue(of)) return findMapMethod(name)(of, positional, named);
  throw wrongType(`something with a method ${name}`, of);
}
