import { createHash } from "node:crypto";
import { parse, stringify } from "yaml";

const MOST_ENTRIES = 2000;

/** Thousands of simulated worlds share the same few documents, and YAML is the dearest thing that they do. */
export function memoize<R>(compute: (key: string) => R): (key: string) => R {
  const known = new Map<string, R>();
  return (key) => {
    if (known.has(key)) return known.get(key) as R;
    if (known.size >= MOST_ENTRIES) known.clear();
    const value = compute(key);
    known.set(key, value);
    return value;
  };
}

/** Undefined for text that is not YAML. The result is shared, so it must not be changed. */
export const readYaml = memoize((text): unknown => {
  try {
    return parse(text, { logLevel: "error" });
  } catch {
    return undefined;
  }
});

const jsonToYaml = memoize((json) =>
  stringify(JSON.parse(json), { indentSeq: false, sortMapEntries: true, lineWidth: 0, version: "1.1" }),
);

export function writeYaml(value: unknown): string {
  return jsonToYaml(JSON.stringify(value));
}

export function digest(text: string, length = 32): string {
  return createHash("sha256").update(text).digest("hex").slice(0, length);
}
