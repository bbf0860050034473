import { type Builtin, builtin } from "./builtin.js";
import { TemplateError } from "./errors.js";
import { operate } from "./operators.js";
import { findTest } from "./tests.js";
import {
  attributeOf,
  checkSize,
  compare,
  defined,
  entriesOf,
  isMapValue,
  isTruthy,
  itemsOf,
  joinTexts,
  MAX_ITEMS,
  member,
  numberOf,
  represent,
  textOf,
  Undefined,
} from "./values.js";

function onList(parameters: string, run: (items: readonly unknown[], ...args: unknown[]) => unknown): Builtin {
  return builtin(parameters, (value, ...args) => run(itemsOf(value), ...args));
}

function sortKey(item: unknown, caseSensitive: unknown, attribute: unknown): unknown {
  const key = attributeOf(item, attribute);
  return typeof key === "string" && !isTruthy(caseSensitive) ? key.toLowerCase() : key;
}

function sorted(items: readonly unknown[], reverse: unknown, caseSensitive: unknown, attribute: unknown): unknown[] {
  const sign = isTruthy(reverse) ? -1 : 1;
  const key = (item: unknown): unknown => sortKey(item, caseSensitive, attribute);
  return items.toSorted((left, right) => sign * compare(key(left), key(right)));
}

function unique(items: readonly unknown[], key: (item: unknown) => unknown = (item) => item): unknown[] {
  const seen = new Set<string>();
  return items.filter((item) => seen.size < seen.add(represent(key(item))).size);
}

function among(items: readonly unknown[], others: unknown, wanted: boolean): unknown[] {
  const known = new Set(itemsOf(others).map(represent));
  return unique(items.filter((item) => known.has(represent(item)) === wanted));
}

function flatten(items: readonly unknown[], levels: number, skipNulls: boolean, flat: unknown[] = []): unknown[] {
  for (const item of items) {
    if (Array.isArray(item) && levels > 0) flatten(item, levels - 1, skipNulls, flat);
    else if (item !== null || !skipNulls) checkSize(flat.push(item), MAX_ITEMS);
  }
  return flat;
}

function selector(wanted: boolean, byAttribute: boolean): Builtin {
  return (value, positional, named) => {
    const [test = "truthy", ...args] = positional.slice(byAttribute ? 1 : 0);
    const passes = findTest(textOf(test));
    const attribute = byAttribute ? positional[0] : undefined;
    return itemsOf(value).filter((item) => isTruthy(passes(attributeOf(item, attribute), args, named)) === wanted);
  };
}

function mergeLists(older: unknown[], newer: unknown[], how: unknown): unknown[] {
  const kept = textOf(how).endsWith("_rp") ? among(older, newer, false) : older;
  if (how === "replace") return newer;
  if (how === "keep") return older;
  if (how === "append" || how === "append_rp") return [...kept, ...newer];
  if (how === "prepend" || how === "prepend_rp") return [...newer, ...kept];
  throw new TemplateError(`unknown list_merge ${textOf(how)}`);
}

export function combine(maps: readonly unknown[], recursive: boolean, lists: unknown = "replace"): unknown {
  const merged = new Map<string, unknown>();
  for (const [key, newer] of maps.flatMap(entriesOf)) {
    const older = merged.get(key);
    if (recursive && isMapValue(older) && isMapValue(newer)) merged.set(key, combine([older, newer], true, lists));
    else merged.set(key, Array.isArray(older) && Array.isArray(newer) ? mergeLists(older, newer, lists) : newer);
  }
  return Object.fromEntries(merged);
}

function pick(items: readonly unknown[], at: number): unknown {
  return items.length > 0 ? items.at(at) : new Undefined("the list is empty");
}

export const COLLECTION_FILTERS: Record<string, Builtin> = {
  "length count": onList("", (items) => items.length),
  list: onList("", (items) => [...items]),
  first: onList("", (items) => pick(items, 0)),
  last: onList("", (items) => pick(items, -1)),
  reverse: builtin("", (value) => {
    const reversed = itemsOf(value).toReversed();
    return typeof value === "string" ? reversed.join("") : reversed;
  }),
  join: onList("d attribute", (items, separator = "", attribute) =>
    joinTexts(items, textOf(separator), (item) => textOf(attributeOf(item, attribute))),
  ),
  sort: onList("reverse case_sensitive attribute", sorted),
  min: onList("case_sensitive attribute", (items, cased, attribute) => pick(sorted(items, false, cased, attribute), 0)),
  max: onList("case_sensitive attribute", (items, cased, attribute) => pick(sorted(items, true, cased, attribute), 0)),
  sum: onList("attribute start", (items, attribute, start = 0) =>
    items.reduce((total, item) => operate("+", total, attributeOf(item, attribute)), start),
  ),
  unique: onList("case_sensitive attribute", (items, cased, attribute) =>
    unique(items, (item) => sortKey(item, cased, attribute)),
  ),
  union: onList("b", (items, others) => unique([...items, ...itemsOf(others)])),
  intersect: onList("b", (items, others) => among(items, others, true)),
  difference: onList("b", (items, others) => among(items, others, false)),
  symmetric_difference: onList("b", (items, others) => [
    ...among(items, others, false),
    ...among(itemsOf(others), items, false),
  ]),
  flatten: onList("levels skip_nulls", (items, levels, skipNulls = true) =>
    flatten(items, numberOf(levels ?? Number.POSITIVE_INFINITY), isTruthy(skipNulls)),
  ),
  batch: onList("linecount", (items, count) => {
    const size = Math.max(1, numberOf(count));
    return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
  }),
  zip: (value, others) => {
    const lists = [value, ...others].map(itemsOf);
    const length = Math.min(...lists.map((list) => list.length));
    return Array.from({ length }, (_, at) => lists.map((list) => list[at]));
  },
  product: (value, others) =>
    [value, ...others].map(itemsOf).reduce<unknown[][]>(
      (rows, list) => {
        checkSize(rows.length * list.length, MAX_ITEMS);
        return rows.flatMap((row) => list.map((item) => [...row, item]));
      },
      [[]],
    ),
  select: selector(true, false),
  reject: selector(false, false),
  selectattr: selector(true, true),
  rejectattr: selector(false, true),
  extract: builtin("container morekeys", (key, container, more) => [key, more ?? []].flat().reduce(member, container)),
  combine: (value, others, named) =>
    combine([value, ...others].flat(), isTruthy(named.get("recursive")), named.get("list_merge")),
  items: builtin("", entriesOf),
  dictsort: builtin("case_sensitive by reverse", (value, cased, by, reverse) =>
    sorted(entriesOf(value), reverse, cased, by === "value" ? 1 : 0),
  ),
  dict2items: builtin("key_name value_name", (value, keyName = "key", valueName = "value") =>
    entriesOf(value).map(([key, item]) => ({ [textOf(keyName)]: key, [textOf(valueName)]: item })),
  ),
  items2dict: onList("key_name value_name", (items, keyName = "key", valueName = "value") =>
    Object.fromEntries(items.map((item) => [textOf(member(item, keyName)), defined(member(item, valueName))])),
  ),
};
