import { readdirSync, realpathSync, type Stats, statSync } from "node:fs";
import { join, relative } from "node:path";
import { InputError, messageOf } from "../../util/errors.js";

function statOf(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

export function isDirectory(path: string): boolean {
  return statOf(path)?.isDirectory() ?? false;
}

export function isFile(path: string): boolean {
  return statOf(path)?.isFile() ?? false;
}

/** Relative where that is shorter to read. */
export function shownPath(path: string, cwd: string): string {
  const shown = relative(cwd, path);
  return shown.startsWith("..") ? path : shown || ".";
}

export function namesIn(directory: string): string[] {
  try {
    return readdirSync(directory).sort();
  } catch (error) {
    throw new InputError(`${directory}: cannot be listed: ${messageOf(error)}`, { cause: error });
  }
}

/** The files below a directory in name order. A directory that links lead to twice is read once. */
export function filesUnder(
  directory: string,
  isWanted: (name: string, path: string) => boolean,
  seen = new Set<string>(),
): string[] {
  const real = realpathSync(directory);
  if (seen.has(real)) return [];
  seen.add(real);
  return namesIn(directory).flatMap((name) => {
    const path = join(directory, name);
    if (name.startsWith(".") || !isWanted(name, path)) return [];
    if (isDirectory(path)) return filesUnder(path, isWanted, seen);
    // A broken link is kept, so that reading it reports it. A socket or pipe would hang the read.
    return (statOf(path)?.isFile() ?? true) ? [path] : [];
  });
}
