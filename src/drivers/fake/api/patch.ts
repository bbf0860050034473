type Fields = Record<string, unknown>;

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function merge(
  target: unknown,
  patch: unknown,
  mergeField: (old: unknown, patch: unknown, key: string) => unknown,
): unknown {
  if (!isFields(patch)) return patch;
  const fields = new Map(Object.entries(isFields(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) fields.delete(key);
    else if (value !== undefined && !key.startsWith("$")) fields.set(key, mergeField(fields.get(key), value, key));
  }
  return Object.fromEntries(fields);
}

/** RFC 7386. Like the others here, it changes neither argument. */
export function mergePatch(target: unknown, patch: unknown): unknown {
  return merge(target, patch, mergePatch);
}

const MERGE_KEYS = new Map([
  ["containers", "name"],
  ["initContainers", "name"],
  ["env", "name"],
  ["volumes", "name"],
  ["volumeMounts", "mountPath"],
  ["ports", "containerPort"],
  ["hostAliases", "ip"],
]);

/** Kubernetes' strategic merge, for the lists that a pod has. */
export function strategicPatch(target: unknown, patch: unknown, field = ""): unknown {
  const key = MERGE_KEYS.get(field);
  if (!key || !Array.isArray(patch) || !Array.isArray(target)) {
    return merge(isFields(patch) && patch.$patch === "replace" ? {} : target, patch, strategicPatch);
  }
  const items = new Map((target as Fields[]).map((item): [unknown, unknown] => [item[key], item]));
  for (const item of patch as Fields[]) {
    if (item.$patch === "delete") items.delete(item[key]);
    else items.set(item[key], strategicPatch(items.get(item[key]), item));
  }
  return [...items.values()];
}

/** RFC 6902's add, remove, replace and test. Throws if an operation does not apply. */
export function jsonPatch(target: unknown, operations: unknown): unknown {
  const result = structuredClone(target);
  for (const { op, path, value } of operations as { op: string; path: string; value?: unknown }[]) {
    const keys = path.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
    const last = keys.pop() ?? "";
    const parent = keys.slice(1).reduce(childOf, result);
    const old = childOf(parent, last);
    const applies =
      typeof parent === "object" &&
      ["add", "remove", "replace", "test"].includes(op) &&
      (op === "test" ? JSON.stringify(old) === JSON.stringify(value) : op === "add" || old !== undefined);
    if (!applies) throw new Error(`the ${op} operation does not apply at ${path}`);
    if (op === "test") continue;
    const added = op === "remove" ? [] : [structuredClone(value)];
    if (Array.isArray(parent))
      parent.splice(last === "-" ? parent.length : Number(last), op === "add" ? 0 : 1, ...added);
    else if (op === "remove") delete (parent as Fields)[last];
    else (parent as Fields)[last] = added[0];
  }
  return result;
}

function childOf(parent: unknown, key: string): unknown {
  return typeof parent === "object" && parent && Object.hasOwn(parent, key) ? (parent as Fields)[key] : undefined;
}
