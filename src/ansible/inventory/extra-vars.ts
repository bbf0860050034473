import { resolve } from "node:path";
import { InputError } from "../../util/errors.js";
import type { Handover } from "../handover.js";
import { unescapeString } from "../jinja/lexer.js";
import type { Vault } from "../vault.js";
import { expandHome } from "./config.js";
import { type Definitions, type Source, valuesOf } from "./model.js";
import type { Surroundings } from "./program.js";
import { Document } from "./structured.js";

const ORIGIN = "-e";
/** Spaces inside quotes and Jinja do not end a word. */
const WORD = /(?:\{\{.*?\}\}|\{%.*?%\}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\\.|\S)+/gs;

export function extraVarWords(argument: string): string[] {
  return argument.match(WORD) ?? [];
}

/** Reads one `-e` argument: `key=value ...`, a YAML or JSON map, or `@FILE`. */
export function readExtraVars(argument: string, vault: Vault, where: Surroundings, warnings: string[]): Definitions {
  const parse = (text: string, source: Source): Definitions =>
    Document.parse(text, source, warnings).definitions([], "extra variables");
  if (argument.startsWith("@"))
    return vault.readFile(resolve(where.cwd, expandHome(argument.slice(1), where.env)), where.cwd, parse);
  if (/^\s*[@{[]/.test(argument)) return parse(argument, { name: ORIGIN });
  const definitions: Definitions = new Map();
  for (const word of extraVarWords(argument)) {
    const [, name, written = ""] = /^([^=]+)=(.*)$/s.exec(word) ?? [];
    const quoted = /^(["'])(.*)\1$/s.exec(written)?.[2];
    if (name === undefined || (quoted === undefined && /^(["'])(?!.*\1)/s.test(written))) {
      throw new InputError("-e takes key=value, a JSON or YAML map, or @FILE", {
        fix: `Quote a value that holds spaces: -e 'key="two words"'. Put @ before a file's name.`,
      });
    }
    definitions.set(name, { value: unescapeString(quoted ?? written), origin: ORIGIN });
  }
  return definitions;
}

/** The same argument as a file, for Ansible. */
export function extraVarsFile(argument: string, read: Definitions, where: Surroundings): Handover["extraVars"][number] {
  if (argument.startsWith("@")) return { path: resolve(where.cwd, expandHome(argument.slice(1), where.env)) };
  return { text: /^\s*[{[]/.test(argument) ? argument : JSON.stringify(valuesOf(read)) };
}
