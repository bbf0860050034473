import { readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { InputError } from "../../../util/errors.js";
import { matchesSshPatterns } from "../../../util/glob.js";
import { splitWords } from "../../../util/shell-words.js";
import { parseArguments } from "./arguments.js";

/** Options by lower-case name, as `ssh -G` prints them. The first value wins, except for lists of files. */
export type Options = Map<string, string[]>;

export const SYSTEM_CONFIG = "/etc/ssh/ssh_config";
const FLAG_OPTIONS: Record<string, string> = { i: "identityfile", J: "proxyjump", l: "user", p: "port" };
const MAX_INCLUDE_DEPTH = 16;

export function addOption(options: Options, name: string, value: string): void {
  const rival = { proxyjump: "proxycommand", proxycommand: "proxyjump" }[name];
  if (rival === undefined || !options.has(rival)) options.set(name, [...(options.get(name) ?? []), value]);
}

function splitLine(line: string): [name: string, value: string] {
  const [, name = "", value = ""] = /^(\w+)[\s=]+(.*)$/.exec(line.trim()) ?? [];
  return [name.toLowerCase(), value];
}

function addSetting(options: Options, name: string, value: string): void {
  addOption(
    options,
    name,
    name === "proxycommand" ? value : (splitWords(value.replace(/\s#.*/, ""))?.join(" ") ?? value),
  );
}

function orNothing<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch {
    return [];
  }
}

/** What `ssh -G` would say, for a machine that has no ssh. */
export function readOptions(label: string, alias: string, args: readonly string[], home: string): Options {
  const options: Options = new Map();
  let files = [join(home, ".ssh/config"), SYSTEM_CONFIG];

  function readFile(file: string, base: string, depth: number): void {
    let applies = true;
    for (const [index, line] of orNothing(() => readFileSync(file, "utf8").split("\n")).entries()) {
      const [name, value] = splitLine(line);
      if (name === "host") applies = matchesSshPatterns(splitWords(value) ?? [], alias);
      else if (name === "match") applies = matches(splitWords(value) ?? [], `${file}:${index + 1}`);
      else if (applies && name === "include") include(value, base, depth + 1, `${file}:${index + 1}`);
      else if (applies && name !== "") addSetting(options, name, value);
    }
  }

  function include(patterns: string, base: string, depth: number, where: string): void {
    if (depth > MAX_INCLUDE_DEPTH) throw new InputError(`${label}: ${where}: Include goes round in a circle`);
    for (const pattern of splitWords(patterns) ?? []) {
      const path = resolve(base, pattern.replace(/^~(?=\/)/, home));
      for (const name of orNothing(() => readdirSync(dirname(path)).sort())) {
        if (matchesSshPatterns([basename(path)], name)) readFile(join(dirname(path), name), base, depth);
      }
    }
  }

  function matches([word, ...rest]: string[], where: string): boolean {
    const criterion = word?.toLowerCase();
    if (criterion === undefined || criterion === "all") return true;
    if (criterion === "final") return matches(rest, where);
    if (criterion !== "host" && criterion !== "originalhost") {
      throw new InputError(`${label}: ${where}: only ssh itself can judge \`Match ${word}\``, {
        fix: "Install the OpenSSH client.",
      });
    }
    const name = criterion === "host" ? (options.get("hostname")?.[0] ?? alias) : alias;
    return matchesSshPatterns(rest[0]?.split(",") ?? [], name) && matches(rest.slice(1), where);
  }

  for (const [letter, value = ""] of parseArguments(args).flags) {
    const name = FLAG_OPTIONS[letter];
    if (name !== undefined) addOption(options, name, value);
    else if (letter === "o") addSetting(options, ...splitLine(value));
    else if (letter === "F") files = [value];
  }
  for (const file of files) readFile(file, file === SYSTEM_CONFIG ? dirname(file) : join(home, ".ssh"), 0);
  return options;
}
