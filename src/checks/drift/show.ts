import { formatPatch, structuredPatch } from "diff";
import { stringify } from "yaml";
import { type Doc, valueAt } from "../../kube/yaml.js";
import { isPlainMap } from "../../util/collections.js";
import { printable } from "../../util/text.js";
import { type Change, withChanges } from "./changes.js";
import type { Subject } from "./compare.js";

const MASK = "***";
const SECRET_NAME = /token|passw|secret|credential|api-?key|private-?key/i;
const HARMLESS_VALUE = /^(\/|(true|false|[\d.]+[hms]?)$)/;

/** Hides the credentials in URLs, bootstrap tokens, and the values of settings whose names suggest a secret. */
export function maskCredentials(text: string): string {
  return text
    .replace(/(:\/\/)[^\s/]*@/g, `$1${MASK}@`)
    .replace(/\b[a-z0-9]{6}\.[a-z0-9]{16}\b/g, MASK)
    .replace(
      /(?<![\w-])([\w-]+)=(?!--)([^\s"&=]+={0,2}(?![^\s"&])|[^\s"&]*)/g,
      (whole, name: string, value: string) => {
        if (SECRET_NAME.test(name) && !HARMLESS_VALUE.test(value)) return `${name}=${MASK}`;
        return value.includes("=") ? `${name}=${maskCredentials(value)}` : whole;
      },
    );
}

function maskValue(value: string, path: readonly string[]): string {
  const key = path.at(-1) ?? "";
  const isEnvironment = key === "value" && ["env", "extraEnvs"].includes(path.at(-3) ?? "");
  if (isEnvironment || path.includes("staticPodURLHeader") || (key === "value" && path.includes("httpHeaders")))
    return MASK;
  return SECRET_NAME.test(key) && !HARMLESS_VALUE.test(value) ? MASK : maskCredentials(value);
}

/** `other` is what it is compared with: a hidden value that differs from that must still show as a change. */
function masked(value: unknown, other: unknown, path: readonly string[]): unknown {
  if (isPlainMap(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, masked(item, valueAt(other, key), [...path, key])]),
    );
  }
  if (Array.isArray(value)) {
    const follows = (at: number): boolean => /^-[^=]*$/.test(`${value[at - 1]}`) && SECRET_NAME.test(value[at - 1]);
    return value.map((item, at) =>
      masked(item, Array.isArray(other) ? other[at] : undefined, follows(at) && !/^-/.test(item) ? ["secret"] : path),
    );
  }
  if (typeof value !== "string") return value;
  const shown = maskValue(value, path);
  return typeof other === "string" && other !== value && maskValue(other, path) === shown ? `${shown} (edited)` : shown;
}

export function unifiedDiff(before: string, after: string, names: readonly [string, string]): string {
  const patch = formatPatch(structuredPatch(names[0], names[1], before, after, undefined, undefined, { context: 2 }));
  return printable(patch.slice(patch.indexOf("--- ")).trimEnd());
}

/** From what kubeadm would write to what is there now, showing only these changes. */
export function diffOf({ label, readable }: Subject, written: Doc, changes: readonly Change[]): string {
  const text = (doc: Doc, other?: Doc): string =>
    stringify(readable(masked(doc, other, []) as Doc), {
      lineWidth: 0,
      sortMapEntries: true,
      aliasDuplicateObjects: false,
    });
  const names = [`${label} (as kubeadm would write it)`, `${label} (now)`] as const;
  return unifiedDiff(text(written), text(withChanges(written, changes), written), names);
}

/** The kubelet's own variables hold its flags, which are what the reader wants to see. Any other may be a secret. */
export function maskUnitLine(line: string): string {
  const isAssignment = /^(Environment=|["']|[A-Z_]+=|\w+_\w+=)/.test(line);
  if (!isAssignment) return maskCredentials(line);
  const [prefix = ""] = line.match(/^Environment=/) ?? [];
  const words = line.slice(prefix.length).match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  const hide = (word: string): string => word.replace(/^(["']?)(\w+=)?.*$/s, `$1$2${MASK}$1`);
  return (
    prefix + words.map((word) => (/^["']?KUBELET_\w+=|^\\$/.test(word) ? maskCredentials(word) : hide(word))).join(" ")
  );
}
