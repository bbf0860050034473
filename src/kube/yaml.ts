import { parseAllDocuments, stringify, type Tags } from "yaml";
import { isPlainMap } from "../util/collections.js";
import { InputError } from "../util/errors.js";

/** A parsed Kubernetes object. Never changed in place. */
export type Doc = Record<string, unknown>;

const CACHE_SIZE = 64;
const cache = new Map<string, unknown[]>();

/** Kubernetes reads YAML 1.1, but leaves dates and `10:30` as text. */
function withoutTimes(tags: Tags): Tags {
  return tags.filter((tag) => typeof tag === "string" || !(tag.tag.endsWith(":timestamp") || tag.format === "TIME"));
}

/** Cached, as thousands of nodes have the same few files. Errors never quote the text, which may be secret. */
export function parseDocuments(text: string, shownAs: string): unknown[] {
  const known = cache.get(text);
  if (known) return known;
  const options = { version: "1.1", customTags: withoutTimes, uniqueKeys: false, logLevel: "silent" } as const;
  const values = parseAllDocuments(text, options).map((document): unknown => {
    const [error] = document.errors;
    const fix = "Correct the file.";
    if (error) {
      const reason = error.code.toLowerCase().replaceAll("_", " ");
      throw new InputError(`${shownAs}:${error.linePos?.[0].line ?? 1}: not valid YAML (${reason})`, { fix });
    }
    try {
      return JSON.parse(JSON.stringify(document.toJS()));
    } catch (cause) {
      throw new InputError(`${shownAs}: its YAML aliases are undefined, circular or too many`, { fix, cause });
    }
  });
  const documents = values.filter((value) => value !== null);
  if (cache.size >= CACHE_SIZE) cache.clear();
  cache.set(text, documents);
  return documents;
}

export function parseDocument(text: string, shownAs: string): Doc {
  const [document] = parseDocuments(text, shownAs);
  if (isPlainMap(document)) return document;
  throw new InputError(`${shownAs}: does not hold a YAML map`, { fix: "Correct the file." });
}

export function toYaml(value: unknown): string {
  return stringify(value, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false });
}

export function valueAt(value: unknown, ...path: readonly string[]): unknown {
  return path.reduce((at, key) => (isPlainMap(at) && Object.hasOwn(at, key) ? at[key] : undefined), value);
}

export function mapAt(value: unknown, ...path: readonly string[]): Doc {
  const found = valueAt(value, ...path);
  return isPlainMap(found) ? found : {};
}

export function mapsAt(value: unknown, ...path: readonly string[]): Doc[] {
  const found = valueAt(value, ...path);
  return Array.isArray(found) ? found.filter(isPlainMap) : [];
}

export function textAt(value: unknown, ...path: readonly string[]): string | undefined {
  const found = valueAt(value, ...path);
  return typeof found === "string" ? found : undefined;
}

/** A copy with that value set or, if it is undefined, removed. */
export function withValue(doc: Doc, [key, ...rest]: readonly string[], value: unknown): Doc {
  if (key === undefined || (value === undefined && valueAt(doc, key, ...rest) === undefined)) return doc;
  const next = rest.length > 0 ? withValue(mapAt(doc, key), rest, value) : value;
  if (next !== undefined) return { ...doc, [key]: next };
  const { [key]: _removed, ...others } = doc;
  return others;
}
