import { accessSync, closeSync, constants, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { RunEvent } from "../run/events.js";
import { stampOf } from "../util/duration.js";
import { InputError, messageOf } from "../util/errors.js";
import { makeFolder, openPrivate } from "../util/own-files.js";
import type { RunOptions } from "./options.js";
import { logEntry } from "./view/event-line.js";

/** One command's log, report and backups on the admin host. */
export class RunFiles {
  readonly directory: string;
  readonly log: string;
  readonly report: string;
  /** Absent while the log is not open. */
  private descriptor: number | undefined;
  private hasComplained = false;

  constructor(name: string, { outputDir, report }: RunOptions, env: NodeJS.ProcessEnv) {
    const stamp = `${stampOf(Date.now())}-${name.replace(/[^\w.-]/g, "_")}-${process.pid}`;
    const stateHome = env.XDG_STATE_HOME || join(env.HOME || homedir(), ".local", "state");
    this.directory = resolve(outputDir ?? join(stateHome, "kuberoll"), stamp);
    this.log = join(this.directory, "run.log");
    this.report = resolve(report ?? join(this.directory, "report.html"));
  }

  /** Finds out before any change whether the files can be written, and opens the log if there is to be one. */
  prepare({ withLog }: { withLog: boolean }): void {
    const { directory, report } = this;
    try {
      if (withLog || dirname(report) === directory) makeFolder(directory);
      makeFolder(dirname(report), 0o777);
      const existing = statSync(report, { throwIfNoEntry: false });
      if (existing?.isDirectory()) throw new Error(`${report} is a folder`);
      accessSync(existing ? report : dirname(report), constants.W_OK);
      if (withLog) this.descriptor = openPrivate(this.log, "a");
    } catch (error) {
      throw new InputError(`The log and the report cannot be written: ${messageOf(error)}`, {
        fix: "Choose another place with --output-dir or --report.",
      });
    }
  }

  /** The event is in the log when this returns. A full disk does not stop the run: `onTrouble` hears of it once. */
  append(event: RunEvent, onTrouble: (message: string) => void): void {
    try {
      if (this.descriptor !== undefined) writeFileSync(this.descriptor, logEntry(event));
    } catch (error) {
      if (!this.hasComplained) onTrouble(`The log ${this.log} is incomplete: ${messageOf(error)}`);
      this.hasComplained = true;
    }
  }

  closeLog(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor);
    this.descriptor = undefined;
  }

  writeReport(page: string): void {
    const descriptor = openPrivate(this.report, "w");
    try {
      writeFileSync(descriptor, page);
    } finally {
      closeSync(descriptor);
    }
  }
}
