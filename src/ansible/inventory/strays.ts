import { nearest } from "../../util/nearest.js";
import { type Definitions, type Model, membersOf } from "./model.js";
import type { StrayVariable } from "./types.js";
import type { VarsDirectory } from "./vars-files.js";

/** `w5` is no misspelling of `w1`, but `w1.example.com` may be. */
function likelyMeant(owner: string, names: readonly string[]): string | undefined {
  const hasDomainAdded = (long: string, short: string): boolean => long.startsWith(`${short}.`);
  const isAlias = (name: string): boolean =>
    name.toLowerCase() === owner.toLowerCase() || hasDomainAdded(name, owner) || hasDomainAdded(owner, name);
  const withoutNumbers = (name: string): string => name.replace(/\d+/g, "");
  const unlike = names.filter((name) => withoutNumbers(name) !== withoutNumbers(owner) && name.length > 3);
  return names.find(isAlias) ?? nearest(owner, unlike);
}

/** The variables that are written where they reach no host. */
export function findStrays(model: Model, directories: readonly VarsDirectory[]): StrayVariable[] {
  const groups = [...model.groups.values()];
  const inUse = groups.filter((group) => membersOf(group).length > 0).map(({ name }) => name);
  const strays = (definitions: Definitions, about: Omit<StrayVariable, "name" | "origin">): StrayVariable[] =>
    [...definitions].map(([name, { origin }]) => ({ name, origin, ...about }));

  const inFiles = directories
    .flatMap((directory) => directory.unread())
    .flatMap(({ kind, owner, definitions }) => {
      const exists = (kind === "group" ? model.groups : model.hosts).has(owner);
      const reason = exists ? `only the first file or folder for ${owner} is read` : `there is no ${kind} ${owner}`;
      const meant = exists ? owner : likelyMeant(owner, kind === "group" ? inUse : [...model.hosts.keys()]);
      return strays(definitions, { owner, reason, meant });
    });
  const inGroups = groups.flatMap(({ name: owner, vars, skipped }) => [
    ...strays(skipped, { owner, reason: "it is not under vars:", meant: owner }),
    ...(inUse.includes(owner) || vars.size === 0
      ? []
      : strays(vars, { owner, reason: `the group ${owner} is empty`, meant: likelyMeant(owner, inUse) })),
  ]);
  return [...inFiles, ...inGroups];
}
