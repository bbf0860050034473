import { accessSync, closeSync, constants, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { RunEvent } from "../run/events.js";
import { InputError, messageOf } from "../util/errors.js";
import { makeFolder, openPrivate } from "../util/own-files.js";
import type { RunOptions } from "./options.js";
import { type ReportOptions, renderReport } from "./view/report.js";

/** Where one command's log, report and backups go on the admin host. */
export interface RunFiles {
  directory: string;
  log: string;
  report: string;
}

export function runFilesFor(name: string, { outputDir, report }: RunOptions, env: NodeJS.ProcessEnv): RunFiles {
  const stamp = `${new Date().toISOString().replace(/[-:]|\.\d+/g, "")}-${name.replace(/[^\w.-]/g, "_")}-${process.pid}`;
  const stateHome = env.XDG_STATE_HOME || join(env.HOME || homedir(), ".local", "state");
  const directory = resolve(outputDir ?? join(stateHome, "kuberoll"), stamp);
  return { directory, log: join(directory, "run.log"), report: resolve(report ?? join(directory, "report.html")) };
}

/** Finds out before any change whether the files can be written. */
export function prepareRunFiles({ directory, report }: RunFiles): void {
  try {
    makeFolder(directory);
    makeFolder(dirname(report), 0o777);
    const existing = statSync(report, { throwIfNoEntry: false });
    if (existing?.isDirectory()) throw new Error(`${report} is a folder`);
    accessSync(existing ? report : dirname(report), constants.W_OK);
  } catch (error) {
    throw new InputError(`The log and the report cannot be written: ${messageOf(error)}`, {
      fix: "Choose another place with --output-dir or --report.",
    });
  }
}

export function writeReport(path: string, events: readonly RunEvent[], options?: ReportOptions): void {
  const descriptor = openPrivate(path, "w");
  try {
    writeFileSync(descriptor, renderReport(events, options));
  } finally {
    closeSync(descriptor);
  }
}
