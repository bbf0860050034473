import { withinTime } from "../../util/time-limit.js";
import { TemplateError } from "./errors.js";

/** Compiles a regular expression written for Python. */
export function pythonRegex(pattern: string, flags = ""): RegExp {
  const inline = /^\(\?([ims]+)\)/.exec(pattern);
  const allFlags = [...new Set(flags + (inline?.[1] ?? ""))].join("");
  const spellings: Record<string, string> = {
    "(?P<": "(?<",
    "\\A": "(?<![^])",
    "\\Z": "(?![^])",
    // Python's `$` also matches before a last newline.
    $: allFlags.includes("m") ? "$" : "(?=\\n?$)",
  };
  const source = pattern
    .slice(inline?.[0].length ?? 0)
    .replace(/\(\?P=(\w+)\)|\(\?P<|\\.|\[(?:\\.|[^\]\\])*\]|\$/g, (piece, name) =>
      name ? `\\k<${name}>` : (spellings[piece] ?? piece),
    );
  try {
    return new RegExp(source, allFlags);
  } catch {
    throw new TemplateError(`${JSON.stringify(pattern)} is not a valid regular expression`);
  }
}

/** Runs matches that a user's regular expression could make endless. */
export function matching<T>(pattern: string, work: () => T): T {
  const fix = "Write it without a repeat inside a repeat, such as (a+)+.";
  return withinTime(work, (limit) => new TemplateError(`matching ${pattern} ${limit}`, { fix }));
}

/** Fills `\1` and `\g<name>` in a replacement from a match. */
export function expandGroups(replacement: string, match: RegExpMatchArray): string {
  const escapes: Record<string, string> = { n: "\n", t: "\t", "\\": "\\" };
  return replacement.replace(/\\(?:(\d\d?)|g<(\w+)>|([nt\\]))/g, (_, number, name, letter) => {
    if (letter) return escapes[letter] ?? letter;
    const group: string = number ?? name;
    return (/^\d+$/.test(group) ? match[Number(group)] : match.groups?.[group]) ?? "";
  });
}

export function escapeRegex(text: string): string {
  return text.replace(/[()[\]{}?*+\-|^$\\.&~#\s]/g, "\\$&");
}
