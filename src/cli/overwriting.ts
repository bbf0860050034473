import { statSync } from "node:fs";
import { InputError } from "../util/errors.js";
import type { RunOptions } from "./options.js";

/** The same for every name and link of one file. */
function identityOf(path: string): string | undefined {
  try {
    const stats = statSync(path, { bigint: true });
    return stats.isFile() ? `${stats.dev} ${stats.ino}` : undefined;
  } catch {
    return undefined;
  }
}

/** Refuses an `--out` or `--report` that names one of the command's own inputs. */
export function refuseOverwriting(options: RunOptions, read: readonly string[]): void {
  const { out, report, plan, privateKey, keyFile, connectionPasswordFile, becomePasswordFile } = options;
  const inputs = [...read, plan, options.releaseData, privateKey, keyFile, connectionPasswordFile, becomePasswordFile];
  for (const [flag, path] of Object.entries({ out, report })) {
    const identity = path && identityOf(path);
    if (!identity || !inputs.some((input) => input && identityOf(input) === identity)) continue;
    throw new InputError(`--${flag} ${path} would overwrite a file that this command reads`, {
      fix: "Give it another name.",
    });
  }
}
