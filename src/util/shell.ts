import { readFileSync } from "node:fs";
import { memoize } from "./memoize.js";

const PLAIN_WORD = /^[\w@%+:,./-]+$/;

/** Quotes text as one word for POSIX sh. */
export function quote(text: string): string {
  if (text.includes("\0")) throw new Error("a shell word cannot hold a NUL byte");
  return PLAIN_WORD.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

type Value = string | number | boolean;

/** One line of POSIX sh in which every inserted value is one word, and a list is a word each. */
export function sh(parts: TemplateStringsArray, ...values: (Value | readonly Value[])[]): string {
  return String.raw(
    parts,
    ...values.map((value) =>
      [value]
        .flat()
        .map((word) => quote(String(word)))
        .join(" "),
    ),
  );
}

/**
 * Reads the `.sh` files of a folder as text for a shell that does not have them: a line `. FILE` gives way to that file,
 * once. Arguments follow any that the shell has. They are set inside the text, so no command line holds them.
 */
export function scriptsIn(folder: URL): (name: string, ...args: Value[]) => string {
  const expand = (file: string, included: Set<string>): string => {
    if (included.has(file)) return "";
    included.add(file);
    const text = readFileSync(new URL(file, folder), "utf8").replace(/^ *# .*\n/gm, "");
    return text.replace(/^\. (\S+\.sh)\n/gm, (_, other: string) => expand(other, included));
  };
  const read = memoize((name) => expand(`${name}.sh`, new Set()));
  return (name, ...args) => `${sh`set -- "$@" ${args}`}\n${read(name)}`;
}
