import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { InputError } from "../util/errors.js";
import { readText } from "../util/read-text.js";
import type { Handover } from "./handover.js";
import { type Config, expandPath } from "./inventory/config.js";
import { shownPath } from "./inventory/files.js";
import { isProgram, outputOf, type Surroundings } from "./inventory/program.js";
import type { InventoryOptions } from "./inventory/types.js";
import { Vault } from "./vault.js";

type VaultId = Handover["vaultIds"][number];

export async function unlockVault(
  options: InventoryOptions,
  config: Config,
  where: Surroundings,
): Promise<{ vault: Vault; vaultIds: VaultId[] }> {
  const files = new Set<string>();
  const vaultIds = options.vaultPassword ? [{ label: "default", password: options.vaultPassword }] : [];
  for (const id of options.vaultPasswordFiles ?? []) vaultIds.push(await readPassword(id, where.cwd, where, files));

  // A shared ansible.cfg often names a file that this user lacks. That matters only once something is encrypted.
  const problems: string[] = [];
  for (const name of ["vaultPasswordFile", "vaultIdentities"] as const) {
    const setting = config.get(name);
    if (!setting) continue;
    for (const id of name === "vaultIdentities" ? (config.list(name) ?? []) : [setting.value]) {
      try {
        vaultIds.push(await readPassword(id, setting.directory, where, files));
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        problems.push(`${setting.origin}: ${error.message}`);
      }
    }
  }
  return {
    vault: new Vault(
      vaultIds.map(({ password }) => password),
      problems,
      files,
    ),
    vaultIds,
  };
}

/** Takes a path, or `label@path` as `--vault-id` does. */
async function readPassword(id: string, directory: string, where: Surroundings, files: Set<string>): Promise<VaultId> {
  const locate = (path: string): string => resolve(directory, expandPath(path, where.env));
  const [, label = "default", named = id] = (existsSync(locate(id)) ? null : /^([^@/]+)@(.+)$/.exec(id)) ?? [];
  const path = locate(named);
  files.add(path);
  const shownAs = shownPath(path, where.cwd);
  const args = /-client(?:\.\w+)?$/.test(path) ? ["--vault-id", label] : [];
  const password = isProgram(path)
    ? (await outputOf([path, ...args], where)).replace(/^\n+|\n+$/g, "")
    : readText(path, shownAs).trim();
  if (password === "") throw new InputError(`${shownAs}: the vault password is empty`);
  return { label, password };
}
