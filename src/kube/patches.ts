import { basename } from "node:path";
import jsonPatch, { type Operation } from "fast-json-patch";
import { isPlainMap } from "../util/collections.js";
import { InputError } from "../util/errors.js";
import { type Doc, parseDocuments, valueAt, withValue } from "./yaml.js";

export const PATCHES_DIR = "/etc/kubernetes/patches";

/** A kubeadm patch. Contents may hold secrets. */
export interface PatchFile {
  /** Without a folder, as `kube-apiserver+json.yaml`. */
  name: string;
  content: string;
}

const PATCH_TARGETS = [
  "etcd",
  "kube-apiserver",
  "kube-controller-manager",
  "kube-scheduler",
  "kubeletconfiguration",
  "corednsdeployment",
  "kubeproxydaemonset",
] as const;
export type PatchTarget = (typeof PATCH_TARGETS)[number];
export type PatchType = "strategic" | "merge" | "json";

/** The lists that a strategic patch merges, each with the field that identifies an item. It replaces all others. */
export const MERGE_KEYS: ReadonlyMap<string, string> = new Map([
  ["containers", "name"],
  ["initContainers", "name"],
  ["env", "name"],
  ["volumes", "name"],
  ["imagePullSecrets", "name"],
  ["volumeMounts", "mountPath"],
  ["volumeDevices", "devicePath"],
  ["ports", "containerPort"],
  ["hostAliases", "ip"],
  ["topologySpreadConstraints", "topologyKey"],
]);

const FILE_NAME = new RegExp(`^(${PATCH_TARGETS.join("|")})[^.+]*(\\+(strategic|merge|json)?)?.*\\.(?:yaml|json)$`);

/** Undefined for a file that kubeadm passes over. No `type` means an unknown one, which kubeadm refuses. */
export function parsePatchName(name: string): { target: PatchTarget; type?: PatchType } | undefined {
  const [, target, plus, type] = name.match(FILE_NAME) ?? [];
  if (!target) return undefined;
  return { target: target as PatchTarget, type: plus ? (type as PatchType | undefined) : "strategic" };
}

export function asPatches(files: readonly { path: string; content: string }[]): PatchFile[] {
  return files
    .map(({ path, content }) => ({ name: basename(path), content }))
    .filter(({ name }) => parsePatchName(name));
}

/** Later lists win where names are equal. */
export function overlay(...lists: readonly (readonly PatchFile[])[]): PatchFile[] {
  return [...new Map(lists.flat().map((file) => [file.name, file])).values()];
}

/** In the order in which kubeadm applies them. */
export function patchesFor(target: PatchTarget, files: readonly PatchFile[]): PatchFile[] {
  return files.filter(({ name }) => parsePatchName(name)?.target === target).sort((a, b) => (a.name < b.name ? -1 : 1));
}

function isOperation(value: unknown): value is Operation {
  if (!isPlainMap(value) || typeof value.path !== "string" || !/^(\/|$)/.test(value.path)) return false;
  if (value.op === "move" || value.op === "copy") return typeof value.from === "string";
  return value.op === "remove" || (["add", "replace", "test"].includes(String(value.op)) && "value" in value);
}

export type ParsedPatch = { type: "json"; operations: Operation[] } | { type: "strategic" | "merge"; patch: Doc };

export function parsePatch({ name, content }: PatchFile, shownAs: string = name): ParsedPatch[] {
  const type = parsePatchName(name)?.type;
  if (!type) {
    throw new InputError(`${shownAs}: not a name that kubeadm takes for a patch`, {
      fix: `Name it TARGET[SUFFIX][+strategic|+merge|+json].yaml, where TARGET is one of ${PATCH_TARGETS.join(", ")}.`,
    });
  }
  return parseDocuments(content, shownAs).map((patch) => {
    if (type !== "json" && isPlainMap(patch)) return { type, patch };
    if (type === "json" && Array.isArray(patch) && patch.every(isOperation)) return { type, operations: patch };
    const expected = type === "json" ? "a list of operations, each with op, path and its value" : "a map";
    throw new InputError(`${shownAs}: a ${type} patch must be ${expected}`, {
      fix: "Correct it, or the type after the + in its name.",
    });
  });
}

/** Applies those files that are for `target`, as kubeadm does. Throws InputError, naming the file that does not fit. */
export function applyPatches(doc: Doc, target: PatchTarget, files: readonly PatchFile[]): Doc {
  let result = doc;
  for (const file of patchesFor(target, files)) {
    for (const parsed of parsePatch(file)) {
      if (parsed.type === "json") result = applyOperations(result, parsed.operations, file.name);
      else result = (parsed.type === "merge" ? applyMerge : applyStrategic)(result, parsed.patch);
    }
  }
  return result;
}

function applyOperations(doc: Doc, operations: readonly Operation[], name: string): Doc {
  let result = structuredClone(doc);
  for (const written of structuredClone(operations)) {
    // Unlike RFC 6902, kubeadm lets `replace` set a field that is not there.
    const setsField = written.op === "replace" && !/\/\d+$/.test(written.path);
    const operation: Operation = setsField ? { ...written, op: "add" } : written;
    try {
      result = jsonPatch.applyOperation(result, operation, true).newDocument;
    } catch {
      // The library's message holds the whole document.
      throw new InputError(`${name}: "${written.op}" at ${written.path} does not fit what kubeadm writes`, {
        fix: "Correct the patch, or remove it.",
      });
    }
  }
  return result;
}

/** RFC 7386. */
export function applyMerge(doc: unknown, patch: Doc): Doc {
  let result = isPlainMap(doc) ? doc : {};
  for (const [key, value] of Object.entries(patch)) {
    result = withValue(
      result,
      [key],
      isPlainMap(value) ? applyMerge(valueAt(result, key), value) : (value ?? undefined),
    );
  }
  return result;
}

export function applyStrategic(doc: unknown, patch: Doc): Doc {
  let result = isPlainMap(doc) && patch.$patch !== "replace" ? doc : {};
  if (patch.$patch === "delete") return {};
  const retained = patch.$retainKeys;
  if (Array.isArray(retained)) {
    result = Object.fromEntries(Object.entries(result).filter(([key]) => retained.includes(key)));
  }
  for (const [key, value] of Object.entries(patch)) {
    if (key.startsWith("$")) continue;
    const [old, mergeKey] = [valueAt(result, key), MERGE_KEYS.get(key)];
    let merged = value ?? undefined;
    if (isPlainMap(value)) merged = applyStrategic(old, value);
    else if (mergeKey && Array.isArray(value)) merged = mergeLists(mapsIn(old), mapsIn(value), mergeKey);
    result = withValue(result, [key], merged);
  }
  return result;
}

function mapsIn(list: unknown): Doc[] {
  return Array.isArray(list) ? list.filter(isPlainMap) : [];
}

/** As in Kubernetes, a new item goes before the old ones that the patch does not name. */
function mergeLists(old: readonly Doc[], patch: readonly Doc[], key: string): Doc[] {
  const items = patch.filter((item) => item.$patch === undefined);
  if (patch.some((item) => item.$patch === "replace")) return items;
  const deleted = patch.filter((item) => item.$patch === "delete").map((item) => item[key]);
  const kept = old.filter((item) => !deleted.includes(item[key]));
  const originals = items.map((item) => kept.find((candidate) => candidate[key] === item[key]));
  let waiting = kept.filter((item) => !originals.includes(item));
  const merged: Doc[] = [];
  items.forEach((item, at) => {
    const original = originals[at];
    const earlier = original ? waiting.filter((other) => kept.indexOf(other) < kept.indexOf(original)) : [];
    waiting = waiting.slice(earlier.length);
    merged.push(...earlier, applyStrategic(original, item));
  });
  return [...merged, ...waiting];
}
