import { extname, join } from "node:path";
import { InputError } from "../../util/errors.js";
import type { Vault } from "../vault.js";
import { filesUnder, isDirectory, isFile, namesIn } from "./files.js";
import { LOCALHOST } from "./localhost.js";
import type { Definitions, Model } from "./model.js";
import { Document } from "./structured.js";

const SUFFIXES = ["", ".yml", ".yaml", ".json"];
const BACKUP = /^\.|~$|\.(bak|orig|old|swp|sample|example|dist|disabled)(\.ya?ml)?$/;

interface UnreadFile {
  kind: "group" | "host";
  /** The name of the group or host that it is for. */
  owner: string;
  definitions: Definitions;
}

/** The `group_vars` and `host_vars` of one directory, by the name of the group or host. */
export interface VarsDirectory {
  readonly groups: ReadonlyMap<string, Definitions[]>;
  readonly hosts: ReadonlyMap<string, Definitions[]>;
  /** The files that Ansible would pass over, as far as they can be read. */
  unread(): UnreadFile[];
}

export function readVarsDirectory(directory: string, model: Model, vault: Vault, cwd: string): VarsDirectory {
  const readEntry = (path: string, warnings: string[]): Definitions[] =>
    (isDirectory(path) ? filesUnder(path, holdsVariables) : [path]).map((file) =>
      vault.readFile(file, cwd, (text, source) =>
        Document.parse(text, source, warnings).definitions([], "a file of variables"),
      ),
    );
  const passedOver: { kind: UnreadFile["kind"]; entry: string; path: string }[] = [];
  function readFolder(kind: UnreadFile["kind"], names: Iterable<string>): Map<string, Definitions[]> {
    const folder = join(directory, `${kind}_vars`);
    const found = new Map<string, Definitions[]>();
    const entries = new Set(isDirectory(folder) ? namesIn(folder) : []);
    const left = new Set(entries);
    for (const name of entries.size > 0 ? names : []) {
      const entry = SUFFIXES.map((suffix) => name + suffix).find((candidate) => entries.has(candidate));
      if (entry === undefined) continue;
      left.delete(entry);
      found.set(name, readEntry(join(folder, entry), model.warnings));
    }
    for (const entry of left) if (!BACKUP.test(entry)) passedOver.push({ kind, entry, path: join(folder, entry) });
    return found;
  }
  return {
    groups: readFolder("group", model.groups.keys()),
    hosts: readFolder("host", new Set([...model.hosts.keys(), LOCALHOST])),
    unread: () =>
      passedOver.flatMap(({ kind, entry, path }) => {
        const owner = entry.replace(/\.(ya?ml|json)$/, "");
        try {
          const files = isFile(path) || isDirectory(path) ? readEntry(path, []) : [];
          return files.map((definitions) => ({ kind, owner, definitions }));
        } catch (error) {
          // It may be another inventory's vault, or no YAML at all.
          if (error instanceof InputError) return [];
          throw error;
        }
      }),
  };
}

function holdsVariables(name: string, path: string): boolean {
  return !name.endsWith("~") && (isDirectory(path) ? extname(name) === "" : SUFFIXES.includes(extname(name)));
}
