import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync } from "node:fs";
import { join } from "node:path";

function git(args: readonly string[], input?: string): Buffer {
  return execFileSync("git", args, { input, maxBuffer: 2 ** 30, stdio: "pipe" });
}

/** Reads what is committed, so a bare repository serves as well as a checkout. */
export class Repository {
  constructor(
    private readonly folder: string,
    private readonly shownAs: string = folder,
  ) {}

  /** A folder is used where it is. Anything else is a URL, which is cloned under `scratch`. */
  static open(place: string, scratch: string, { needsHistory }: { needsHistory: boolean }): Repository {
    if (existsSync(place)) return new Repository(place);
    const folder = mkdtempSync(join(scratch, "clone-"));
    git(["clone", "--quiet", "--bare", ...(needsHistory ? [] : ["--depth=1"]), "--", place, folder]);
    return new Repository(folder, place);
  }

  lines(...args: string[]): string[] {
    return git(["-C", this.folder, ...args])
      .toString()
      .split("\n")
      .filter(Boolean);
  }

  /** The text of each file whose path matches. */
  files(pattern: RegExp, ref = "HEAD"): Map<string, string> {
    const paths = this.lines("ls-tree", "-r", "--name-only", ref).filter((path) => pattern.test(path));
    if (paths.length === 0) throw this.lacks(`a file like ${pattern.source} at ${ref}`);
    const names = paths.map((path) => `${ref}:${path}\n`).join("");
    let rest = git(["-C", this.folder, "cat-file", "--batch=%(objectsize)"], names);
    return new Map(
      paths.map((path) => {
        const start = rest.indexOf("\n") + 1;
        const end = start + Number(rest.toString("utf8", 0, start));
        if (Number.isNaN(end)) throw this.lacks(`the content of ${path}`);
        const text = rest.toString("utf8", start, end);
        rest = rest.subarray(end + 1);
        return [path, text.replaceAll("\r\n", "\n")];
      }),
    );
  }

  file(path: string): string {
    return [...this.files(new RegExp(`^${path.replaceAll(".", "\\.")}$`)).values()].join("");
  }

  lacks(what: string): Error {
    return new Error(`${this.shownAs} lacks ${what}. Is it the right repository, or has upstream changed its layout?`);
  }
}
