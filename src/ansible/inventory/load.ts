import { resolve } from "node:path";
import { InputError } from "../../util/errors.js";
import { normalizeText } from "../../util/read-text.js";
import type { Handover } from "../handover.js";
import { Vault } from "../vault.js";
import { unlockVault } from "../vault-passwords.js";
import { Config } from "./config.js";
import { extraVarsFile, readExtraVars } from "./extra-vars.js";
import { ResolvedInventory } from "./inventory.js";
import { Model } from "./model.js";
import { Secrets } from "./secrets.js";
import { defaultSources, type Reading, readSource, sourceForAnsible } from "./sources.js";
import { readInventoryText } from "./text.js";
import type { Inventory, InventoryOptions } from "./types.js";
import { readVarsDirectory } from "./vars-files.js";

/** Reads inventories as Ansible would from the same directory. Connects to no host. */
export async function loadInventory(options: InventoryOptions): Promise<Inventory> {
  const where = { cwd: resolve(options.cwd ?? "."), env: options.env ?? process.env };
  const model = new Model();
  const config = Config.load(where, model.warnings);
  const sources = options.sources.length > 0 ? options.sources : defaultSources(config, where);
  const { vault, vaultIds } = await unlockVault(options, config, where);
  const reading = { model, config, where, vault };
  const forAnsible: Handover["sources"] = [];
  const directories: string[] = [];
  for (const source of sources) {
    const directory = await readSource(source, reading);
    if (directory !== undefined) directories.push(directory);
    forAnsible.push(sourceForAnsible(source, reading));
  }
  const nearPlaybooks = [".", ...(options.withDirs ?? []), options.playbookDir ?? "."].map((it) =>
    resolve(where.cwd, it),
  );
  // A directory named twice counts in its last, strongest place.
  const varsDirs = [...directories, ...nearPlaybooks].filter((it, at, all) => all.lastIndexOf(it) === at);
  const handover = { ...where, sources: forAnsible, varsDirs, vaultIds, flags: options.defaults };
  return assemble(reading, varsDirs, { ...options, sources }, handover);
}

/** Reads one INI or YAML inventory, without ansible.cfg, group_vars or the environment. */
export function inventoryFromText(text: string, options: { extraVars?: readonly string[] } = {}): Inventory {
  const where = { cwd: process.cwd(), env: {} };
  const model = new Model();
  const name = "inventory";
  readInventoryText(normalizeText(text), { name }, model);
  return assemble({ model, where, config: new Config(where), vault: new Vault() }, [], { ...options, sources: [name] });
}

function assemble(
  { model, config, vault, where }: Reading,
  directories: string[],
  options: InventoryOptions,
  handover?: Omit<Handover, "extraVars">,
): Inventory {
  model.finish();
  if (model.hosts.size === 0) {
    throw new InputError(`${options.sources.join(", ")}: holds no hosts`, {
      details: model.warnings.slice(0, 10),
      fix: "List the cluster's nodes in it, or pass another inventory with -i.",
    });
  }
  const flags = options.defaults ?? {};
  const secrets = new Secrets();
  for (const password of [...vault.passwords, flags.password, flags.becomePassword]) secrets.add(password);
  const varsDirectories = directories.map((directory) => readVarsDirectory(directory, model, vault, where.cwd));
  const given = (options.extraVars ?? []).map(
    (text) => [text, readExtraVars(text, vault, where, model.warnings)] as const,
  );
  const extraVars = given.map(([, definitions]) => definitions).reverse();
  const forAnsible = handover && {
    ...handover,
    extraVars: given.map(([text, read]) => extraVarsFile(text, read, where)),
  };
  const mergesMaps = config.get("hashBehaviour")?.value === "merge";
  const playbookDir = resolve(where.cwd, options.playbookDir ?? ".");
  const hostNames = new Set(model.hosts.keys());
  const renderer = { where, playbookDir, hostNames, vault, secrets, extraVars, mergesMaps, trail: [] };
  return new ResolvedInventory(model, varsDirectories, renderer, { flags, config, secrets }, forAnsible);
}
