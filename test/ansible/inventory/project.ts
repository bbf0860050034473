import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { loadInventory } from "../../../src/ansible/inventory/load.js";
import type { Inventory, InventoryOptions } from "../../../src/ansible/inventory/types.js";

/** A temporary directory of files. Those that start with `#!` are executable, and its `bin` is first on PATH. */
export function project(files: Record<string, string | Buffer>) {
  const cwd = realpathSync(mkdtempSync(join(tmpdir(), "kuberoll-inventory-")));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const [path, content] of Object.entries({ ".ansible.cfg": "", ...files })) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), content, { mode: String(content).startsWith("#!") ? 0o755 : 0o644 });
  }
  const load = (options: Partial<InventoryOptions> = {}) =>
    loadInventory({
      sources: ["hosts"],
      ...options,
      cwd,
      env: { HOME: cwd, PATH: `${cwd}/bin:${process.env.PATH}`, ...options.env },
    });
  return { cwd, load };
}

export const names = (hosts: readonly { name: string }[]) => hosts.map(({ name }) => name);

export function hostOf(inventory: Inventory, name = "h") {
  const host = inventory.hosts.find((candidate) => candidate.name === name);
  if (!host) throw new Error(`no host ${name}`);
  return host;
}
