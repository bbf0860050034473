import { isPlainMap } from "../util/collections.js";
import type { InventoryOptions } from "./inventory/types.js";
/** What the user's own `ansible-playbook` needs, to see the hosts as kuberoll does. It holds secrets. */
export interface Handover {
  /** These two decide which ansible.cfg counts. */
  cwd: string;
  env: NodeJS.ProcessEnv;
  /** `text` is a file to be written: for hosts that only kuberoll can list, and variables that must be on no command line. */
  sources: ({ argument: string } | { text: string })[];
  /** Folders whose `group_vars` and `host_vars` count. Weakest first. */
  varsDirs: string[];
  extraVars: ({ path: string } | { text: string })[];
  vaultIds: { label: string; password: string }[];
  flags: InventoryOptions["defaults"];
}

/** YAML in which no text is a template, since it has been rendered already. */
export function asFinalYaml(value: unknown): string {
  if (typeof value === "string") return `!unsafe ${JSON.stringify(value)}`;
  if (Array.isArray(value)) return `[${value.map(asFinalYaml).join(", ")}]`;
  if (!isPlainMap(value)) return JSON.stringify(value ?? null);
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{${entries.map(([name, item]) => `${JSON.stringify(name)}: ${asFinalYaml(item)}`).join(", ")}}`;
}
