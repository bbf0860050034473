import { maskSecrets } from "../../util/mask.js";
import { plural, printable } from "../../util/text.js";
import { selectHosts } from "./limit.js";
import type { ConnectionSettings, Inventory } from "./types.js";

/** What `kuberoll inventory --json` prints. */
export interface InventoryDescription {
  groups: Record<string, string[]>;
  hosts: Record<string, ConnectionSettings>;
}

const COLUMNS: Record<string, keyof ConnectionSettings> = {
  CONNECTION: "connection",
  ADDRESS: "address",
  PORT: "port",
  USER: "user",
  BECOME: "become",
  KEY: "identityFile",
};

export function describeInventory(inventory: Inventory, limit?: string): InventoryDescription {
  const selected = new Set(selectHosts(inventory, limit).map((host) => host.name));
  const groups = [...inventory.groups]
    .map(([name, members]) => [name, members.filter((member) => selected.has(member))] as const)
    .filter(([, members]) => members.length > 0);
  const hosts = inventory.hosts.filter((host) => selected.has(host.name)).map((host) => [host.name, host.connection()]);
  return { groups: Object.fromEntries(groups), hosts: maskSecrets(Object.fromEntries(hosts), inventory.secrets()) };
}

/** A table with a line for each host, and no newline at its end. Columns that no host fills are left out. */
export function formatInventory({ groups, hosts }: InventoryDescription): string {
  const entries = Object.entries(hosts);
  const groupsOf = new Map(entries.map(([name]) => [name, [] as string[]]));
  for (const [group, members] of Object.entries(groups))
    for (const member of members) groupsOf.get(member)?.push(group);
  const columns = [
    ["HOST", ...entries.map(([name]) => name)],
    ...Object.entries(COLUMNS).map(([title, field]) => [title, ...entries.map(([, host]) => cell(host[field]))]),
    ["GROUPS", ...entries.map(([name]) => groupsOf.get(name)?.join(", ") ?? "")],
    ["SSH ARGUMENTS", ...entries.map(([, host]) => cell(host.sshArgs))],
  ]
    .filter((column) => column.slice(1).some(Boolean))
    .map(align);
  const lines = Array.from({ length: entries.length + 1 }, (_, row) => columns.map((column) => column[row]).join("  "));
  const total = `${plural(entries.length, "host")} in ${plural(Object.keys(groups).length, "group")}`;
  return [...lines.map((line) => line.trimEnd()), "", total].join("\n");
}

function cell(value: string | number | boolean | null): string {
  if (typeof value === "boolean") return value ? "yes" : "no";
  return String(value ?? "");
}

function align(column: readonly string[]): string[] {
  const texts = column.map((text) => printable(text.replace(/[\n\t]/g, " ")) || "-");
  const width = texts.reduce((widest, text) => Math.max(widest, text.length), 0);
  return texts.map((text) => text.padEnd(width));
}
