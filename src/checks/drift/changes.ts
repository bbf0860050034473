import { isDeepStrictEqual } from "node:util";
import { MERGE_KEYS } from "../../kube/patches.js";
import { type Doc, valueAt, withValue } from "../../kube/yaml.js";
import { isPlainMap } from "../../util/collections.js";

/** One field that differs. `to` is undefined where it was removed. */
export interface Change {
  path: readonly string[];
  from: unknown;
  to: unknown;
}

/** Maps whose entries stand alone: taking the last one out is no wish to have none ever. */
function isCollection(field: string = ""): boolean {
  return MERGE_KEYS.has(field) || ["annotations", "labels", "featureGates"].includes(field);
}

export function changesBetween(from: unknown, to: unknown, path: readonly string[] = []): Change[] {
  if (isDeepStrictEqual(from, to)) return [];
  const before = from === undefined && isPlainMap(to) && Object.keys(to).length > 0 ? {} : from;
  const after = to === undefined && isPlainMap(from) && isCollection(path.at(-1)) ? {} : to;
  if (!isPlainMap(before) || !isPlainMap(after)) return [{ path, from, to }];
  return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((key) =>
    changesBetween(valueAt(before, key), valueAt(after, key), [...path, key]),
  );
}

export function withChanges(doc: Doc, changes: readonly Change[]): Doc {
  return changes.reduce((result, { path, to }) => withValue(result, path, to), doc);
}

export function holds(doc: Doc, { path, to }: Change): boolean {
  return isDeepStrictEqual(valueAt(doc, ...path), to);
}

export function mergePatchOf(changes: readonly Change[]): Doc {
  return changes.reduce((patch: Doc, { path, to }) => withValue(patch, path, to ?? null), {});
}
