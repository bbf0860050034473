import type { Place } from "./place.js";

const WORD = /(?:\{\{.*?\}\}|\{%.*?%\}|'[^']*'|"(?:[^"\\]|\\.)*"|\\.|\S)+/gs;
const PAIR = /^([A-Za-z_]\w*)=(.*)$/s;
/** The options that Ansible picks out of a command line. Any other `a=b` belongs to the command. */
const COMMAND_OPTIONS = new Set(["chdir", "creates", "removes", "executable"]);

/** Reads `name=ntp state=started`. */
export function readPairs(text: string, place: Place): Record<string, string> {
  const pairs = (text.match(WORD) ?? []).map((word) => {
    const [, key, value = ""] = PAIR.exec(word) ?? [];
    if (!key) throw place.error("arguments must be a map, or key=value pairs", "Quote a value that has spaces.");
    return [key, unquote(value)];
  });
  return Object.fromEntries(pairs);
}

/** Reads `make install chdir=/src`, putting the command under `key` with its spacing kept. */
export function readFreeForm(text: string, key: string): Record<string, string> {
  const options: Record<string, string> = {};
  const rest = text.replace(WORD, (word) => {
    const [, name = "", value = ""] = PAIR.exec(word) ?? [];
    if (!COMMAND_OPTIONS.has(name)) return word;
    options[name] = unquote(value);
    return "";
  });
  return { ...options, [key]: rest === text ? text : rest.trim() };
}

function unquote(value: string): string {
  if (/^'[^']*'$/.test(value)) return value.slice(1, -1);
  if (!/^".*"$/s.test(value)) return value;
  return value.slice(1, -1).replace(/\\(["\\nt])/g, (_, code: string) => ({ n: "\n", t: "\t" })[code] ?? code);
}
