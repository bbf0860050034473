import { isDeepStrictEqual } from "node:util";
import {
  type Document,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  stringify,
  type Tags,
  visit,
  type YAMLError,
} from "yaml";
import { indentContinuations } from "../ansible/yaml/reindent.js";
import { isPlainMap } from "../util/collections.js";
import { InputError } from "../util/errors.js";
import { memoize } from "../util/memoize.js";
import type { Reading } from "../util/reading.js";

/** A parsed Kubernetes object. Never changed in place. */
export type Doc = Record<string, unknown>;

/** Kubernetes reads YAML 1.1, but leaves dates and `10:30` as text, and `.` and `e2`, which the library takes for floats. */
function kubernetesTags(tags: Tags): Tags {
  return tags.flatMap((tag): Tags => {
    if (typeof tag === "string" || tag.collection || !tag.test) return [tag];
    if (tag.tag.endsWith(":timestamp") || tag.format === "TIME") return [];
    return [tag.tag.endsWith(":float") ? { ...tag, test: new RegExp(`^(?=[-+]?\\.?\\d)${tag.test.source}`) } : tag];
  });
}

const OPTIONS = { version: "1.1", customTags: kubernetesTags, uniqueKeys: false, logLevel: "silent" } as const;

/** Kubernetes is as lenient as Ansible about where a bracketed or quoted value goes on. */
function readLeniently(text: string): { documents: Document[]; lineCounter: LineCounter; error?: YAMLError } {
  function read(source: string): ReturnType<typeof readLeniently> {
    const lineCounter = new LineCounter();
    const documents = parseAllDocuments(source, { ...OPTIONS, lineCounter });
    return { documents, lineCounter, error: documents.flatMap(({ errors }) => errors)[0] };
  }
  const strict = read(text);
  const lenient = strict.error ? read(indentContinuations(text)) : strict;
  return lenient.error ? strict : lenient;
}

/** A problem never quotes the text, which may be secret. */
function parseOnce(text: string): Reading<unknown[]> {
  const { documents, error } = readLeniently(text);
  if (error)
    return {
      error: `:${error.linePos?.[0].line ?? 1}: not valid YAML (${error.code.toLowerCase().replaceAll("_", " ")})`,
    };
  try {
    return { value: documents.map((one) => JSON.parse(JSON.stringify(one.toJS()))).filter((one) => one !== null) };
  } catch {
    return { error: ": its YAML aliases are undefined, circular or too many" };
  }
}

/** Thousands of nodes have the same few files. */
const parse = memoize(parseOnce);

/** Remembers nothing of the text. */
export function parseSecretDocuments(text: string, shownAs: string): unknown[] {
  const { value, error } = parseOnce(text);
  if (value) return value;
  throw new Error(shownAs + error.replace(/^:\d+/, ""));
}

export function parseDocuments(text: string, shownAs: string): unknown[] {
  const { value, error } = parse(text);
  if (value) return value;
  throw new InputError(shownAs + error, { fix: "Correct the file." });
}

/** The first document, unless the text is not a YAML map: Kubernetes then passes it over too. */
export function documentIn(text: string | undefined): Doc | undefined {
  const [first] = documentsIn(text ?? "");
  return isPlainMap(first) ? first : undefined;
}

/** None, if the text is not YAML. */
export function documentsIn(text: string): unknown[] {
  return parse(text).value ?? [];
}

/** Where a value is written or, if it is missing, the nearest one above it. */
export function lineOf(text: string, index: number, path: readonly (string | number)[]): number {
  const { documents, lineCounter } = readLeniently(text);
  const document = documents.filter((one) => one.toJS() !== null)[index];
  const node = path.map((_, at) => document?.getIn(path.slice(0, at + 1), true)).findLast(isNode) ?? document?.contents;
  return lineCounter.linePos(node?.range?.[0] ?? 0).line || 1;
}

export function parseDocument(text: string, shownAs: string): Doc {
  const [document] = parseDocuments(text, shownAs);
  if (isPlainMap(document)) return document;
  throw new InputError(`${shownAs}: does not hold a YAML map`, { fix: "Correct the file." });
}

export function toYaml(value: unknown): string {
  return stringify(value, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false });
}

/** Kubernetes takes the last of two equal keys, and says nothing. */
export function repeatedKeyLine(text: string): number | undefined {
  const errors = parseAllDocuments(text, { ...OPTIONS, uniqueKeys: true }).flatMap((document) => document.errors);
  return errors.find(({ code }) => code === "DUPLICATE_KEY")?.linePos?.[0].line;
}

/** The node that holds `wanted`, made of as much of `node`, which holds `old`, as can stay. */
function revised(document: Document, node: unknown, old: unknown, wanted: unknown): unknown {
  if (node && isDeepStrictEqual(old, wanted)) return node;
  if (isMap(node) && isPlainMap(old) && isPlainMap(wanted)) {
    node.flow &&= node.items.length > 0;
    node.items = node.items.filter(({ key }) => !isScalar(key) || Object.hasOwn(wanted, String(key.value)));
    for (const [key, item] of Object.entries(wanted))
      node.set(key, revised(document, node.get(key, true), valueAt(old, key), item));
    return node;
  }
  if (isSeq(node) && Array.isArray(old) && Array.isArray(wanted)) {
    const nodes = node.items;
    node.items = wanted.map((item) => {
      const isNamesake = (other: unknown): boolean => isPlainMap(item) && valueAt(other, "name") === item.name;
      const isFree = (at: number): boolean => nodes[at] !== undefined;
      const equal = old.findIndex((other, at) => isFree(at) && isDeepStrictEqual(other, item));
      const at = equal >= 0 ? equal : old.findIndex((other, at) => isFree(at) && isNamesake(other));
      const own = nodes[at];
      if (own) nodes[at] = undefined;
      return revised(document, own, old[at], item);
    });
    return node;
  }
  return document.createNode(wanted, { aliasDuplicateObjects: false });
}

/** The text of `wanted`, with the comments and order that `text` has. One with aliases, which would spread a change, is written anew. */
export function rewritten(text: string, wanted: Doc): string {
  const old = documentIn(text);
  if (isDeepStrictEqual(old, wanted)) return text;
  const document = readLeniently(text).documents.find((one) => one.toJS() !== null);
  const aliases: unknown[] = [];
  if (document) visit(document, { Alias: (_, alias) => void aliases.push(alias) });
  if (!document || aliases.length > 0) return toYaml(wanted);
  revised(document, document.contents, old, wanted);
  return document.toString({ indentSeq: false, lineWidth: 0 });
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
