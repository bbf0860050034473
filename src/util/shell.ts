const PLAIN_WORD = /^[\w@%+:,./-]+$/;

/** Quotes text as one word for POSIX sh. */
export function quote(text: string): string {
  if (text.includes("\0")) throw new Error("a shell word cannot hold a NUL byte");
  return PLAIN_WORD.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Script text that `sh` inserts as it is. */
export class Script {
  constructor(readonly text: string) {}

  toString(): string {
    return this.text;
  }
}

type Insert = string | number | Script | readonly (string | Script)[];

function insert(value: Insert): string {
  if (value instanceof Script) return value.text;
  return typeof value === "object" ? value.map(insert).join(" ") : quote(String(value));
}

/**
 * Builds POSIX sh text in which every inserted value is one word, and a list is a word each.
 * Backslashes stand as written, except that `\${` gives the shell's `${`.
 */
export function sh(parts: TemplateStringsArray, ...values: Insert[]): Script {
  const literals = parts.raw.map((part) => part.replaceAll("\\${", "${"));
  return new Script(
    values.reduce<string>((text, value, at) => text + insert(value) + literals[at + 1], literals[0] ?? ""),
  );
}
