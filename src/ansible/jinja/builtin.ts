import { TemplateError } from "./errors.js";
import { defined, isTruthy } from "./values.js";

/** What a template can see of the world. */
export interface Scope {
  /** The rendered value of a variable: undefined, or an Undefined, when it has none. */
  resolve(name: string): unknown;
  /** Runs `lookup(plugin, term)`. */
  lookup(plugin: string, term: string, named: Named): unknown;
}

export type Named = ReadonlyMap<string, unknown>;

/** A filter, test or method. */
export type Builtin = (input: unknown, positional: readonly unknown[], named: Named) => unknown;

/** Binds positional and named arguments to a space-separated list of parameters, as Python does. */
export function withParameters(parameters: string, run: (input: unknown, ...args: unknown[]) => unknown): Builtin {
  const names = parameters.split(" ").filter(Boolean);
  return (input, positional, named) => {
    if (positional.length > names.length) throw new TemplateError(`too many arguments: at most ${names.length} fit`);
    for (const name of named.keys()) if (!names.includes(name)) throw new TemplateError(`unknown argument ${name}`);
    return run(input, ...names.map((name, at) => (at < positional.length ? positional[at] : named.get(name))));
  };
}

/** The same, for the usual builtin that cannot work on an undefined value. */
export function builtin(parameters: string, run: (input: unknown, ...args: unknown[]) => unknown): Builtin {
  return withParameters(parameters, (input, ...args) => run(defined(input), ...args.map(defined)));
}

export function regexFlags(ignorecase: unknown, multiline: unknown): string {
  return (isTruthy(ignorecase) ? "i" : "") + (isTruthy(multiline) ? "m" : "");
}

export function shortName(name: string): string {
  return name.replace(/^ansible\.(?:builtin|legacy)\./, "");
}

/** Makes a look-up function from tables whose keys are space-separated synonyms. */
export function registry(kind: string, ...tables: Record<string, Builtin>[]): (name: string) => Builtin {
  const entries = tables.flatMap((table) => Object.entries(table));
  const byName = new Map(entries.flatMap(([names, run]) => names.split(" ").map((name) => [name, run] as const)));
  return (name) => {
    const found = byName.get(shortName(name));
    if (!found) throw new TemplateError(`unknown ${kind} \`${name}\``, { fix: "docs/inventory.md lists those known." });
    return found;
  };
}
