import { closeSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { RunEvent } from "../../run/events.js";
import { InputError, messageOf } from "../../util/errors.js";
import { makeFolder, openPrivate } from "../../util/own-files.js";
import { eventLine, hostOf } from "./event-line.js";
import { paint } from "./line.js";
import { formatPlan } from "./plan.js";
import { PLAIN_STYLE } from "./style.js";
import { formatSummary } from "./summary.js";

/** Every event, written before `handle` returns. A full disk does not stop the run: `onTrouble` hears of it once. */
export class LogFile {
  private descriptor: number | undefined;

  constructor(
    private readonly path: string,
    private onTrouble?: (message: string) => void,
  ) {
    try {
      makeFolder(dirname(path));
      this.descriptor = openPrivate(path, "a");
    } catch (cause) {
      const fix = "Check that its folder is writable and has room.";
      throw new InputError(`${path}: the log cannot be written`, { details: [messageOf(cause)], fix, cause });
    }
  }

  handle(event: RunEvent): void {
    try {
      if (this.descriptor !== undefined) writeFileSync(this.descriptor, entryFor(event));
    } catch (error) {
      this.onTrouble?.(`The log ${this.path} is incomplete: ${messageOf(error)}`);
      this.onTrouble = undefined;
    }
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor);
    this.descriptor = undefined;
  }
}

function entryFor(event: RunEvent): string {
  const host = hostOf(event);
  const line = `${paint([event.time, host ? ` [${host}] ` : " ", ...eventLine(event)], false)}\n`;
  if (event.type === "run-started") return `${line}\n${formatPlan(event.plan, PLAIN_STYLE, { verbose: true })}\n`;
  if (event.type === "run-finished") return `${line}\n${formatSummary(event.summary, PLAIN_STYLE)}`;
  return event.type === "backup" ? `${line.trimEnd()} sha256:${paint([event.sha256], false)}\n` : line;
}
