import { extname, join } from "node:path";
import { filesUnder, isDirectory, namesIn } from "./files.js";
import { LOCALHOST } from "./localhost.js";
import type { Definitions, Model } from "./model.js";
import { Document } from "./structured.js";
import type { Vault } from "./vault.js";

const SUFFIXES = ["", ".yml", ".yaml", ".json"];

/** The `group_vars` and `host_vars` of one directory, by the name of the group or host. */
export interface VarsDirectory {
  readonly groups: ReadonlyMap<string, Definitions[]>;
  readonly hosts: ReadonlyMap<string, Definitions[]>;
}

export function readVarsDirectory(directory: string, model: Model, vault: Vault, cwd: string): VarsDirectory {
  const readFile = (file: string): Definitions =>
    vault.readFile(file, cwd, (text, source) =>
      Document.parse(text, source, model.warnings).definitions([], "a file of variables"),
    );
  const readFolder = (folder: string, names: Iterable<string>): Map<string, Definitions[]> => {
    const found = new Map<string, Definitions[]>();
    const entries = new Set(isDirectory(folder) ? namesIn(folder) : []);
    for (const name of entries.size > 0 ? names : []) {
      const entry = SUFFIXES.map((suffix) => name + suffix).find((candidate) => entries.has(candidate));
      if (entry === undefined) continue;
      const path = join(folder, entry);
      found.set(name, (isDirectory(path) ? filesUnder(path, holdsVariables) : [path]).map(readFile));
    }
    return found;
  };
  return {
    groups: readFolder(join(directory, "group_vars"), model.groups.keys()),
    hosts: readFolder(join(directory, "host_vars"), new Set([...model.hosts.keys(), LOCALHOST])),
  };
}

function holdsVariables(name: string, path: string): boolean {
  return !name.endsWith("~") && (isDirectory(path) ? extname(name) === "" : SUFFIXES.includes(extname(name)));
}
