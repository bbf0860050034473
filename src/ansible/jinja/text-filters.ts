import { createHash } from "node:crypto";
import { posix } from "node:path";
import { quote } from "../../util/shell.js";
import { type Builtin, builtin, regexFlags } from "./builtin.js";
import { TemplateError } from "./errors.js";
import { format } from "./operators.js";
import { escapeRegex, expandGroups, pythonRegex } from "./regex.js";
import { checkSize, isMapValue, isTruthy, itemsOf, joinTexts, numberOf, textOf } from "./values.js";

export function onText(parameters: string, run: (text: string, ...args: unknown[]) => unknown): Builtin {
  return builtin(parameters, (value, ...args) => run(textOf(value), ...args));
}

export function strip(text: string, characters: unknown, sides: "both" | "start" | "end"): string {
  const isStripped = (at: number): boolean =>
    typeof characters === "string" ? characters.includes(text.charAt(at)) : /\s/.test(text.charAt(at));
  let [start, end] = [0, text.length];
  while (sides !== "end" && start < end && isStripped(start)) start++;
  while (sides !== "start" && end > start && isStripped(end - 1)) end--;
  return text.slice(start, end);
}

function split(text: string, separator: unknown, most: unknown = -1): string[] {
  if (separator === "") throw new TemplateError("the separator is empty");
  const onSpace = separator === undefined || separator === null;
  const parts = onSpace ? text.split(/\s+/).filter(Boolean) : text.split(textOf(separator));
  const count = numberOf(most);
  if (count < 0 || parts.length <= count) return parts;
  const rest = onSpace ? text.replace(new RegExp(`^\\s*(?:\\S+\\s+){${count}}`), "") : undefined;
  return [...parts.slice(0, count), rest ?? parts.slice(count).join(textOf(separator))];
}

function replaceMatches(
  text: string,
  pattern: RegExp,
  count: number,
  fill: (match: RegExpExecArray) => string,
): string {
  const pieces: string[] = [];
  let at = 0;
  for (const match of [...text.matchAll(pattern)].slice(0, count < 0 ? undefined : count)) {
    pieces.push(text.slice(at, match.index), fill(match));
    at = match.index + match[0].length;
  }
  return joinTexts([...pieces, text.slice(at)], "", String);
}

function digest(text: string, algorithm: unknown = "sha1"): string {
  if (!/^(?:md5|sha(?:1|224|256|384|512))$/.test(textOf(algorithm))) {
    throw new TemplateError(`unknown hash ${textOf(algorithm)}`);
  }
  return createHash(textOf(algorithm)).update(text).digest("hex");
}

function urlEncode(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

const capitalize = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1).toLowerCase();

/** These are methods of strings as well as filters. */
export const STRING_OPERATIONS: Record<string, Builtin> = {
  lower: onText("", (text) => text.toLowerCase()),
  upper: onText("", (text) => text.toUpperCase()),
  capitalize: onText("", capitalize),
  title: onText("", (text) => text.replace(/[^-\s({[<]+/g, capitalize)),
  split: onText("sep maxsplit", split),
  replace: onText("old new count", (text, old, replacement, count) =>
    replaceMatches(text, new RegExp(escapeRegex(textOf(old)), "g"), numberOf(count ?? -1), () => textOf(replacement)),
  ),
};

export const TEXT_FILTERS: Record<string, Builtin> = {
  ...STRING_OPERATIONS,
  string: onText("", (text) => text),
  trim: onText("chars", (text, characters) => strip(text, characters, "both")),
  quote: builtin("", (value) => quote(textOf(value ?? ""))),
  format: (pattern, values, named) => format(textOf(pattern), named.size > 0 ? [Object.fromEntries(named)] : values),
  indent: onText("width first blank", (text, width = 4, first, blank) => {
    if (typeof width !== "string") checkSize(numberOf(width), 1000);
    const margin = typeof width === "string" ? width : " ".repeat(Math.max(0, numberOf(width)));
    const isIndented = (line: string, at: number): boolean => (at === 0 ? isTruthy(first) : !!line || isTruthy(blank));
    return joinTexts(
      [...text.split("\n").entries()],
      "\n",
      ([at, line]) => (isIndented(line, at) ? margin : "") + line,
    );
  }),
  basename: onText("", (path) => path.slice(path.lastIndexOf("/") + 1)),
  dirname: onText("", (path) => {
    const head = path.slice(0, path.lastIndexOf("/") + 1);
    return strip(head, "/", "end") || head;
  }),
  splitext: onText("", (path) => [path.slice(0, path.length - posix.extname(path).length), posix.extname(path)]),
  path_join: builtin("", (parts) =>
    (typeof parts === "string" ? [parts] : itemsOf(parts).map(textOf)).reduce(
      (path, part) => (part.startsWith("/") || path === "" ? part : `${path.replace(/\/$/, "")}/${part}`),
      "",
    ),
  ),
  b64encode: onText("", (text) => Buffer.from(text).toString("base64")),
  b64decode: onText("", (text) => Buffer.from(text, "base64").toString()),
  hash: onText("hashtype", digest),
  "sha1 checksum": onText("", (text) => digest(text)),
  md5: onText("", (text) => digest(text, "md5")),
  urlencode: builtin("", (value) => {
    if (!isMapValue(value)) return urlEncode(textOf(value)).replaceAll("%2F", "/");
    const pairs = Object.entries(value).map(([key, item]) => `${urlEncode(key)}=${urlEncode(textOf(item))}`);
    return pairs.join("&").replaceAll("%20", "+");
  }),
  regex_escape: onText("", escapeRegex),
  regex_replace: onText(
    "pattern replacement ignorecase multiline count",
    (text, pattern = "", replacement = "", ignorecase, multiline, count = 0) => {
      const regex = pythonRegex(textOf(pattern), `g${regexFlags(ignorecase, multiline)}`);
      return replaceMatches(text, regex, numberOf(count) || -1, (match) => expandGroups(textOf(replacement), match));
    },
  ),
  regex_search: (value, [pattern, ...groups], named) => {
    const flags = regexFlags(named.get("ignorecase"), named.get("multiline"));
    const match = pythonRegex(textOf(pattern), flags).exec(textOf(value));
    if (!match) return null;
    return groups.length === 0 ? match[0] : groups.map((group) => expandGroups(textOf(group), match));
  },
  regex_findall: onText("regex multiline ignorecase", (text, pattern, multiline, ignorecase) =>
    [...text.matchAll(pythonRegex(textOf(pattern), `g${regexFlags(ignorecase, multiline)}`))].map((match) =>
      match.length > 2 ? match.slice(1).map((group) => group ?? "") : (match.at(-1) ?? ""),
    ),
  ),
};
