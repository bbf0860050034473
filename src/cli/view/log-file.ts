import { closeSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { RunEvent } from "../../run/events.js";
import { InputError, messageOf } from "../../util/errors.js";
import { makeFolder, openPrivate } from "../../util/own-files.js";
import { eventLine, hostOf } from "./event-line.js";
import { paint } from "./line.js";
import { formatPlan } from "./plan.js";
import type { RunView } from "./run-view.js";
import { PLAIN_STYLE } from "./style.js";
import { formatSummary } from "./summary.js";

/** Every event, written before `handle` returns. A full disk does not stop the run: `onTrouble` hears of it once. */
export function logFileView(path: string, onTrouble?: (message: string) => void): RunView {
  let descriptor: number | undefined = open(path);
  let hasComplained = false;
  return {
    handle(event: RunEvent): void {
      if (descriptor === undefined) return;
      const entry = entryFor(event);
      try {
        writeFileSync(descriptor, entry);
      } catch (error) {
        if (hasComplained) return;
        hasComplained = true;
        onTrouble?.(`The log ${path} is incomplete: ${messageOf(error)}`);
      }
    },
    suspend: (work) => work(),
    async close(): Promise<void> {
      if (descriptor !== undefined) closeSync(descriptor);
      descriptor = undefined;
    },
  };
}

function open(path: string): number {
  try {
    makeFolder(dirname(path));
    return openPrivate(path, "a");
  } catch (error) {
    throw new InputError(`${path}: the log cannot be written`, {
      details: [messageOf(error)],
      fix: "Check that its folder is writable and has room.",
      cause: error,
    });
  }
}

function entryFor(event: RunEvent): string {
  const host = hostOf(event);
  const line = `${paint([event.time, host ? ` [${host}] ` : " ", ...eventLine(event)], false)}\n`;
  if (event.type === "run-started") return `${line}\n${formatPlan(event.plan, PLAIN_STYLE, { verbose: true })}\n`;
  if (event.type === "run-finished") return `${line}\n${formatSummary(event.summary, PLAIN_STYLE)}`;
  return event.type === "backup" ? `${line.trimEnd()} sha256:${paint([event.sha256], false)}\n` : line;
}
