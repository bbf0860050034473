import { createHash } from "node:crypto";
import { parse, stringify } from "yaml";
import { memoize } from "../../util/memoize.js";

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
