import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, extname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parsePlaybook } from "../plan/playbook/parse.js";
import type { Playbook } from "../plan/playbook/types.js";
import { InputError } from "../util/errors.js";
import { suggest } from "../util/nearest.js";
import { readSourceText, readText } from "../util/read-text.js";

export const BUILT_IN_DIR = fileURLToPath(new URL("../../playbooks", import.meta.url));

export function builtInPlaybooks(): string[] {
  return readdirSync(BUILT_IN_DIR)
    .filter((file) => extname(file) === ".yml")
    .map((file) => basename(file, ".yml"))
    .sort();
}

/** What names the same playbook from any folder. */
export function playbookAddress(nameOrPath: string): string {
  return builtInPlaybooks().includes(nameOrPath) ? nameOrPath : resolve(nameOrPath);
}

/** A built-in's name wins over a file of that name, which `./NAME` reaches. */
export function loadPlaybook(nameOrPath: string): Playbook {
  const builtIns = builtInPlaybooks();
  if (builtIns.includes(nameOrPath)) {
    const text = readText(join(BUILT_IN_DIR, `${nameOrPath}.yml`));
    // The paths that a built-in reads come from the command line.
    return parsePlaybook(text, { name: nameOrPath, directory: process.cwd(), path: `playbooks/${nameOrPath}.yml` });
  }
  const name = basename(nameOrPath, extname(nameOrPath));
  if (!nameOrPath.includes("/") && !existsSync(nameOrPath)) {
    throw new InputError(`${nameOrPath}: there is no such file or built-in playbook`, {
      fix: suggest(name, builtIns, "built-in playbooks"),
    });
  }
  return parsePlaybook(readSourceText(nameOrPath), { name, directory: dirname(resolve(nameOrPath)), path: nameOrPath });
}
