import { type Doc, lineOf, parseDocuments, repeatedKeyLine } from "../../kube/yaml.js";
import { groupBy, isPlainMap } from "../../util/collections.js";
import { InputError } from "../../util/errors.js";
import { nearest, suggest } from "../../util/nearest.js";
import { ITEMS, KINDS, type Kind, SCHEMAS, type Shape, type Type } from "./fields.js";

type Path = readonly (string | number)[];

/** One document of the user's file. Its messages never quote a value, which may be secret. */
export interface Written {
  kind: Kind;
  /** A merge patch, in which kubeadm's lists are maps by name. */
  patch: Doc;
  /** As `file:line: field`. */
  place(path: Path): string;
}

type Refuse = (path: Path, problem: string, fix: string) => InputError;

const WANTED: Partial<Record<Type, [holds: (value: unknown) => boolean, what: string, fix: string]>> = {
  text: [(value) => typeof value === "string", "text", "Put it in quotes."],
  number: [(value) => typeof value === "number", "a number", "Write it without quotes or a unit."],
  boolean: [(value) => typeof value === "boolean", "true or false", "Write it without quotes."],
  list: [Array.isArray, "a list", "Write it as [a, b]. It replaces the whole list."],
};
const PATH_TYPES = ["DirectoryOrCreate", "Directory", "FileOrCreate", "File", "Socket", "CharDevice", "BlockDevice"];

function readValue(value: unknown, type: Type | Shape, path: Path, refuse: Refuse): unknown {
  if (value === null || type === "any") return value;
  if (type === "named") return readNamed(value, path, refuse);
  const wanted = typeof type === "string" ? WANTED[type] : undefined;
  if (wanted) {
    const [holds, what, fix] = wanted;
    if (holds(value)) return value;
    throw refuse(path, `must be ${what}`, fix);
  }
  if (!isPlainMap(value)) throw refuse(path, "must be a map", "Write its fields under it, one a line.");
  const typeOf = (field: string): Type | Shape => {
    if (typeof type === "string") return type === "texts" ? "text" : "boolean";
    if (Object.hasOwn(type, field) && type[field]) return type[field];
    const fields = Object.keys(type);
    const fix = fields.length > 30 && !nearest(field, fields) ? "Correct its name, or take it out." : undefined;
    throw refuse([...path, field], "is not a known field", fix ?? suggest(field, fields, "fields there"));
  };
  return Object.fromEntries(
    Object.entries(value).map(([field, item]) => [field, readValue(item, typeOf(field), [...path, field], refuse)]),
  );
}

function readItems(list: unknown, path: Path, refuse: Refuse): { item: Doc; at: Path }[] {
  const field = String(path.at(-1));
  if (field === "extraArgs" && isPlainMap(list)) {
    const values = Object.entries(readValue(list, "texts", path, refuse) as Doc);
    return values.map(([name, value]) => ({ item: { name, value }, at: [...path, name] }));
  }
  if (!Array.isArray(list)) throw refuse(path, "must be a list", "Begin each of its items with `- name:`.");
  return list.map((given, index) => {
    const at = [...path, index];
    return { item: readValue(given ?? {}, ITEMS[field] ?? {}, at, refuse) as Doc, at };
  });
}

/** A flag comes to all the values that are given for it. Null removes an item. */
function readNamed(list: unknown, path: Path, refuse: Refuse): Doc {
  const field = path.at(-1);
  const items = readItems(list, path, refuse);
  for (const { item, at } of items) {
    if (!item.name) throw refuse(at, "has no name", "Give it one.");
    if (!/^[A-Za-z_][\w.-]*$/.test(String(item.name)))
      throw refuse(at, "has a name that is not one", "Give the name alone, with no dashes in front and no value.");
    if (field !== "extraVolumes" && item.value === undefined && !item.valueFrom)
      throw refuse(at, "has no value", "Give it one, or `value: null` to remove it.");
    if (item.pathType && !PATH_TYPES.includes(String(item.pathType)))
      throw refuse([...at, "pathType"], "is not a type of path", suggest(String(item.pathType), PATH_TYPES, "types"));
  }
  const named = [...groupBy(items, ({ item }) => String(item.name))].map(([name, alike]) => {
    const values = alike.map(({ item }) => item.value);
    const [first, second] = alike;
    if (second && (field !== "extraArgs" || values.includes(null)))
      throw refuse(second.at, `repeats ${name}`, "Keep one of them.");
    const { name: _, ...rest } = first?.item ?? {};
    if (field === "extraVolumes") return [name, rest.hostPath === null ? null : rest];
    if (rest.value === null && !rest.valueFrom) return [name, null];
    return [name, field === "extraArgs" ? values : { value: null, valueFrom: null, ...rest }];
  });
  return Object.fromEntries(named);
}

/** A path that picks an item of a list by its name, with that item's position in its place. */
function positionsIn(value: unknown, [key, ...rest]: Path): Path {
  if (key === undefined) return [];
  const at = Array.isArray(value) && typeof key === "string" ? value.findIndex((item) => item?.name === key) : key;
  return [at, ...positionsIn((value as Record<string | number, unknown> | undefined)?.[at], rest)];
}

/** Refuses what kubeadm, the kubelet or kube-proxy would drop with no more than a warning. */
export function readSettingsFile(text: string, shownAs: string): Written[] {
  const documents = parseDocuments(text, shownAs);
  const kinds = `Give it a document of one of these kinds: ${KINDS.join(", ")}.`;
  if (documents.length === 0) throw new InputError(`${shownAs}:1: the file is empty`, { fix: kinds });
  const repeated = repeatedKeyLine(text);
  if (repeated) {
    throw new InputError(`${shownAs}:${repeated}: this key is given twice, so the first would be lost`, {
      fix: "Join the two, or put --- between two documents.",
    });
  }
  const seen = new Set<Kind>();
  return documents.map((document, index) => {
    const place = (path: Path): string =>
      `${shownAs}:${lineOf(text, index, positionsIn(document, path))}: ${path.join(".") || "this document"}`;
    const refuse: Refuse = (path, problem, fix) => new InputError(`${place(path)} ${problem}`, { fix });
    const { kind: given, apiVersion, ...fields } = isPlainMap(document) ? document : ({} as Doc);
    if (given === undefined) throw refuse([], "has no kind", kinds);
    const kind = KINDS.find((known) => known === given);
    if (!kind) throw refuse(["kind"], `${given} cannot be reconfigured`, suggest(String(given), KINDS, "kinds"));
    if (seen.has(kind)) throw refuse(["kind"], `${kind} comes a second time`, "Join the two documents.");
    seen.add(kind);
    const { apiVersions, shape } = SCHEMAS[kind];
    if (apiVersion !== undefined && !apiVersions.includes(String(apiVersion)))
      throw refuse(["apiVersion"], `is not one of a ${kind}`, `Make it ${apiVersions[0]}, or leave it out.`);
    if (Object.keys(fields).length === 0) throw refuse([], "sets nothing", "Add the fields that are to change.");
    return { kind, patch: readValue(fields, shape, [], refuse) as Doc, place };
  });
}
