import { createHash } from "node:crypto";
import { stringify } from "yaml";
import { memoize } from "../../util/memoize.js";

const jsonToYaml = memoize((json) =>
  stringify(JSON.parse(json), { indentSeq: false, sortMapEntries: true, lineWidth: 0, version: "1.1" }),
);

export function writeYaml(value: unknown): string {
  return jsonToYaml(JSON.stringify(value));
}

export function digest(text: string, length = 32): string {
  return createHash("sha256").update(text).digest("hex").slice(0, length);
}
