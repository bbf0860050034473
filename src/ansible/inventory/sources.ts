import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { InputError } from "../../util/errors.js";
import type { Handover } from "../handover.js";
import { matching, pythonRegex } from "../jinja/regex.js";
import type { Vault } from "../vault.js";
import { type Config, expandHome, expandPath } from "./config.js";
import { filesUnder, isDirectory, shownPath } from "./files.js";
import { addHosts } from "./host-range.js";
import { readKind } from "./kind.js";
import { type Group, type Host, Model, type Source, valuesOf } from "./model.js";
import { isProgram, type Surroundings } from "./program.js";
import { readScript } from "./script.js";
import { readInventoryText } from "./text.js";
import { readVagrant } from "./vagrant.js";

const SYSTEM_INVENTORY = "/etc/ansible/hosts";
const IGNORED_NAMES = ["group_vars", "host_vars", "vars_plugins"];
const IGNORED_SUFFIXES = "~ .bak .cfg .md .orig .pyc .pyo .retry .rpm .rst .swp .txt".split(" ");

export interface Reading {
  readonly model: Model;
  readonly config: Config;
  readonly vault: Vault;
  readonly where: Surroundings;
}

/** The inventory to use when there is no `-i`. */
export function defaultSources(config: Config, { env }: Surroundings): string[] {
  const setting = config.get("inventory");
  if (setting) {
    const locate = (source: string): string => resolve(setting.directory, expandPath(source, env));
    return (config.list("inventory") ?? []).map((source) =>
      /^(?:kind|vagrant):/.test(source) ? source : locate(source),
    );
  }
  if (existsSync(SYSTEM_INVENTORY)) return [SYSTEM_INVENTORY];
  throw new InputError("no inventory was given", { fix: "Pass -i PATH, or name an inventory in ansible.cfg." });
}

/** Adds one `-i` argument to the model, and gives the directory whose group_vars and host_vars go with it. */
export async function readSource(argument: string, reading: Reading): Promise<string | undefined> {
  const { model, where } = reading;
  if (argument.trim() === "") throw new InputError("-i was given an empty path");
  const path = resolve(where.cwd, expandHome(argument, where.env));
  if (isDirectory(path)) {
    for (const file of inventoryFilesIn(path, reading)) await readFile(file, reading);
    return path;
  }
  const [, scheme, rest = ""] = /^(kind|vagrant):(.*)$/s.exec(argument) ?? [];
  if (existsSync(path) || (!scheme && !argument.includes(","))) {
    await readFile(path, reading);
    return dirname(path);
  }
  if (scheme === "vagrant") {
    const cwd = resolve(where.cwd, expandHome(rest, where.env));
    if (!isDirectory(cwd))
      throw new InputError(`${argument}: no such directory`, { fix: "Name the Vagrantfile's directory." });
    await readVagrant(argument, model, { ...where, cwd });
    return cwd;
  }
  if (scheme === "kind") await readKind(rest || "kind", model, where);
  else readHostList(argument, model);
  return undefined;
}

function readHostList(list: string, model: Model): void {
  const origin = `-i ${list}`;
  if (list.includes("/")) throw new InputError(`${list}: no such file`, { fix: "Give each inventory its own -i." });
  for (const entry of list.split(/[,\s]+/).filter(Boolean)) {
    addHosts(model, model.ungrouped, entry, new Map(), { name: origin }, origin);
  }
}

async function readFile(file: string, { model, vault, where }: Reading): Promise<void> {
  if (!isProgram(file)) return vault.readFile(file, where.cwd, (text, source) => readListed(text, source, model));
  vault.files.add(file);
  await readScript({ name: shownPath(file, where.cwd), file }, model, where);
}

function readListed(text: string, source: Source, model: Model): void {
  if (/^#! ?\//.test(text)) {
    throw new InputError(`${source.name}: is a script, but is not executable`, { fix: `Run chmod +x ${source.name}.` });
  }
  if (source.name.endsWith(".toml")) {
    throw new InputError(`${source.name}: TOML inventories are not supported`, {
      fix: `Convert it with \`ansible-inventory -i ${source.name} --list --output hosts.json\`.`,
    });
  }
  readInventoryText(text, source, model);
}

function mayListHosts(file: string, { vault, where }: Reading): boolean {
  if (isProgram(file)) return true;
  const alone = new Model();
  try {
    vault.readFile(file, where.cwd, (text, source) => readListed(text, source, alone));
  } catch (error) {
    // It may name another file's groups. Any real fault is told when it is read.
    if (!(error instanceof InputError)) throw error;
  }
  return alone.hosts.size > 0;
}

/** Older Ansibles skip .ini files, so one that lies beside another list of hosts is often stale. */
function inventoryFilesIn(directory: string, reading: Reading): string[] {
  const { config, model, where } = reading;
  const chosen = config.list("ignoredSuffixes");
  const patterns = (config.list("ignoredPatterns") ?? []).map((pattern) => pythonRegex(pattern));
  const isIgnored = (name: string): boolean =>
    IGNORED_NAMES.includes(name) ||
    patterns.some((pattern) => matching(pattern.source, () => pattern.test(name))) ||
    (chosen ?? IGNORED_SUFFIXES).some((suffix) => name.endsWith(suffix));
  const files = filesUnder(directory, (name) => !isIgnored(name));
  const doubtful = chosen ? [] : files.filter((file) => file.endsWith(".ini"));
  if (doubtful.length === 0) return files;
  const lists = files.filter((file) => mayListHosts(file, reading));
  if (lists.length <= 1 && lists.every((file) => doubtful.includes(file))) return files;
  for (const file of doubtful) {
    model.warnings.push(
      `${shownPath(file, where.cwd)} is skipped, as another file in its directory lists hosts; name it with -i`,
    );
  }
  return files.filter((file) => !doubtful.includes(file));
}

/** The same source for Ansible, which knows neither kind nor Vagrant. */
export function sourceForAnsible(argument: string, { model, where }: Reading): Handover["sources"][number] {
  const path = resolve(where.cwd, expandHome(argument, where.env));
  if (existsSync(path)) return { argument: path };
  if (!/^(kind|vagrant):/.test(argument)) return { argument };
  const isItsOwn = ({ vars }: Host): boolean =>
    [...vars.values()].some(({ origin }) => /^(kind|vagrant):/.test(origin));
  const hostsOf = ({ hosts }: Group): object =>
    Object.fromEntries([...hosts].filter(isItsOwn).map(({ name, vars }) => [name, valuesOf(vars)]));
  const groups = [...model.groups].filter(([, group]) => [...group.hosts].some(isItsOwn));
  return { text: JSON.stringify(Object.fromEntries(groups.map(([name, group]) => [name, { hosts: hostsOf(group) }]))) };
}
