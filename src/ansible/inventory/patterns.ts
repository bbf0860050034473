import { isIPv6 } from "node:net";
import { InputError } from "../../util/errors.js";
import { globMatcher } from "../../util/glob.js";
import { nearest } from "../../util/nearest.js";
import { plural } from "../../util/text.js";
import { matching, pythonRegex } from "../jinja/regex.js";
import { ADMIN_HOST_NAMES } from "./localhost.js";

export interface PatternWorld {
  readonly hosts: ReadonlyMap<string, unknown>;
  /** With `all`, `ungrouped` and empty groups. */
  readonly groups: ReadonlyMap<string, readonly string[]>;
  readFile(path: string): string;
}

const SUBSCRIPT = /^(.+)\[(?:(-?\d+)|(\d*):(-?\d*))\]$/;

/** Resolves an Ansible host pattern. Intersections and exclusions apply after all plain terms. */
export function matchPattern(pattern: string, world: PatternWorld): string[] {
  const terms = splitTerms(pattern).flatMap((term) =>
    term.startsWith("@") ? termsInFile(term.slice(1), world) : term,
  );
  if (terms.length === 0) return [];
  const plain = terms.filter((term) => !/^[&!]/.test(term));
  let names = (plain.length > 0 ? plain : ["all"]).flatMap((term) =>
    world.hosts.has(term) ? term : matchTerm(term, world),
  );
  for (const term of terms.filter((candidate) => /^[&!]/.test(candidate))) {
    const matched = new Set(matchTerm(term.slice(1), world));
    names = names.filter((name) => matched.has(name) === term.startsWith("&"));
  }
  return [...new Set(names)];
}

function splitTerms(pattern: string): string[] {
  return pattern
    .split(",")
    .map((part) => part.trim())
    .flatMap((part) => {
      const isWhole = /^[&!]?[~@]/.test(part) || isIPv6(part.replace(/^[&!]/, ""));
      return isWhole ? part : (part.match(/(?:\[[^\]]*\]|[^\s:])+/g) ?? []);
    });
}

function termsInFile(path: string, world: PatternWorld): string[] {
  const lines = world.readFile(path).split("\n");
  return lines.map((line) => line.trim()).filter((line) => line !== "" && !line.startsWith("#"));
}

function matchTerm(term: string, world: PatternWorld): readonly string[] {
  const [, name, index, from, to] = (term.startsWith("~") ? null : SUBSCRIPT.exec(term)) ?? [];
  const names = matchName(name ?? term, world);
  if (name === undefined) return names;
  // A slice includes its end.
  const picked = names.slice(Number(index ?? from), Number(index ?? (to || -1)) + 1 || undefined);
  if (picked.length > 0 || index === undefined) return picked;
  throw new InputError(`${term} names no host: ${name} has ${plural(names.length, "host")}`, {
    fix: "Positions count from 0.",
  });
}

function matchName(name: string, world: PatternWorld): readonly string[] {
  let groups = world.groups.has(name) ? [name] : [];
  let hosts = (world.hosts.has(name) || ADMIN_HOST_NAMES.has(name)) && groups.length === 0 ? [name] : [];
  if (/^~|[*?[]/.test(name)) {
    const regex = name.startsWith("~") && pythonRegex(name.slice(1));
    const fits = regex ? (candidate: string): boolean => candidate.search(regex) === 0 : globMatcher(name);
    groups = matching(name, () => [...world.groups.keys()].filter(fits));
    hosts = matching(name, () => [...world.hosts.keys()].filter(fits));
  }
  if (groups.length + hosts.length === 0) throw unknownName(name, world);
  return [...new Set([...groups.flatMap((group) => world.groups.get(group) ?? []), ...hosts])];
}

/** Ansible only warns, and then a misspelt exclusion excludes nothing. */
function unknownName(name: string, { groups, hosts }: PatternWorld): InputError {
  const near = nearest(name, [...groups.keys(), ...hosts.keys()]);
  return new InputError(`${name} matches no host or group`, {
    fix: near
      ? `Did you mean ${near}?`
      : "See the names with `kuberoll inventory`. A group that may have no hosts must still be in the inventory.",
  });
}
