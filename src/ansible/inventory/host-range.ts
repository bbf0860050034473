import { isIPv6 } from "node:net";
import { InputError } from "../../util/errors.js";
import { type Definitions, type Group, MAX_HOSTS, type Model, type Source } from "./model.js";

const LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const MAX_NAME_LENGTH = 1000;

/** Adds the hosts that an entry such as `w[01:20].example.com:2222` stands for. */
export function addHosts(
  model: Model,
  group: Group,
  entry: string,
  vars: Definitions,
  source: Source,
  origin: string,
): void {
  if (entry === "" || entry.length > MAX_NAME_LENGTH) {
    throw new InputError(`${origin}: a host's name must have 1 to ${MAX_NAME_LENGTH} characters`);
  }
  const [pattern, port] = splitPort(entry);
  for (const name of expandRanges(pattern, origin)) {
    const isNew = !model.hosts.has(name);
    const host = model.addHost(name, group, source, origin);
    // As in Ansible, a port after the name counts only where the host first appears.
    if (isNew && port !== undefined) host.vars.set("ansible_port", { value: Number(port), origin });
    for (const [key, definition] of vars) host.vars.set(key, definition);
  }
}

function splitPort(entry: string): [string, string | undefined] {
  const [, bracketed = "", bracketedPort] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? [];
  if (isIPv6(bracketed) || (bracketedPort && /^[\w.-]+$/.test(bracketed))) return [bracketed, bracketedPort];
  const [, name, port] = /^((?:[^:[\]]|\[[^\]]*\])+):(\d+)$/.exec(entry) ?? [];
  return [name ?? entry, port];
}

function expandRanges(pattern: string, origin: string): string[] {
  const refuse = (reason: string): InputError =>
    new InputError(`${origin}: bad host range in ${pattern}: ${reason}`, {
      fix: "Write a range as w[1:9], w[01:20], w[1:9:2] or w[a:f].",
    });
  let names = [""];
  // Splitting on a group leaves plain text at even places and ranges at odd ones.
  for (const [at, part] of pattern.split(/\[([^[\]]*)\]/).entries()) {
    if (/[[\]]/.test(part)) throw refuse("a bracket has no partner");
    const endings = at % 2 === 0 ? [part] : rangeItems(part, MAX_HOSTS / names.length, refuse);
    names = names.flatMap((name) => endings.map((ending) => name + ending));
  }
  return names;
}

function rangeItems(range: string, room: number, refuse: (reason: string) => InputError): string[] {
  const parts = /^(?:(\d{0,15}):(\d{1,15})|([a-zA-Z]):([a-zA-Z]))(?::(\d+))?$/.exec(range);
  if (!parts) throw refuse("it needs two numbers or two letters with a colon between");
  const [, first = "", last = "", firstLetter, lastLetter = "", stride = "1"] = parts;
  const [from, to] = firstLetter
    ? [LETTERS.indexOf(firstLetter), LETTERS.indexOf(lastLetter)]
    : [Number(first), Number(last)];
  const width = /^0./.test(first) ? first.length : 0;
  const step = Number(stride);
  if (width > 0 && last.length !== width) throw refuse("a zero-padded start and its end must be equally long");
  if (from > to) throw refuse("it ends before it starts");
  if (step === 0) throw refuse("its step is zero");
  const length = Math.floor((to - from) / step) + 1;
  if (length > room) throw refuse(`it expands past the limit of ${MAX_HOSTS} hosts`);
  const item = (value: number): string => (firstLetter ? LETTERS.charAt(value) : String(value).padStart(width, "0"));
  return Array.from({ length }, (_, at) => item(from + at * step));
}
