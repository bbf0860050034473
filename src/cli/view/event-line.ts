import type { RunEvent } from "../../run/events.js";
import { formatBytes, plural } from "../../util/text.js";
import { actionWords, originFacts } from "./audit.js";
import { bold, cyan, dim, type Line, MARKS, paint, toned, yellow } from "./line.js";
import { formatPlan } from "./plan.js";
import { PLAIN_STYLE } from "./style.js";
import { formatSummary } from "./summary.js";
import { formatEstimate, formatSeconds, namesOf, OUTCOME_NAMES, playLabel, titleOf } from "./words.js";

/** Empty for any event but a wait. A reason names what is awaited, such as `the API to answer`. */
export function waitOf(event: RunEvent): string {
  if (event.type !== "waiting") return "";
  return /^waiting\b/i.test(event.reason) ? event.reason : `waiting for ${event.reason}`;
}

export function hostOf(event: RunEvent): string | undefined {
  return "host" in event ? event.host : undefined;
}

function indented(lines: readonly string[], lead: string): string {
  return lines.map((line) => `${paint([lead, line], false)}\n`).join("");
}

export function logEntry(event: RunEvent): string {
  const host = hostOf(event);
  const checksum = event.type === "backup" ? ` sha256:${event.sha256}` : "";
  const line = `${paint([event.time, host ? ` [${host}] ` : " ", ...eventLine(event), checksum], false)}\n`;
  if (event.type === "action") return line + indented(event.commands ?? [], `${event.time} [${host}]     $ `);
  if (event.type === "run-started")
    return `${line}${indented(
      originFacts(event.origin).map(([name, text]) => `${name.padEnd(12)}${text}`),
      "  ",
    )}\n${formatPlan(event.plan, PLAIN_STYLE, { verbose: true })}\n`;
  return event.type === "run-finished" ? `${line}\n${formatSummary(event.summary, PLAIN_STYLE)}` : line;
}

/** An event in words, without its time or host. */
export function eventLine(event: RunEvent): Line {
  switch (event.type) {
    case "run-started":
      return [bold(titleOf(event.plan)), dim(` (run ${event.run})`)];
    case "play-started":
      return [
        cyan("▸ "),
        bold(playLabel(event.play, event.version) + (event.secondTry ? ": second try" : "")),
        dim(` on ${namesOf(event.hosts, "host")}`),
      ];
    case "host-started":
      return [dim(`begins ${playLabel(event.play, event.version)}`)];
    case "step-started":
      return [event.name, dim(event.hook ? ` (hook ${event.hook})` : "")];
    case "waiting":
      return [dim(`  ${waitOf(event)}`)];
    case "waited":
      return [dim(`  waited ${formatSeconds(event.seconds)} for ${event.reason.replace(/^waiting (for )?/i, "")}`)];
    case "action":
      return [`  → ${actionWords(event)}`, dim(event.job ? ` (job ${event.job})` : "")];
    case "output":
      return [dim("  │ "), event.line];
    case "step-finished": {
      const text = `  ${event.name}: ${event.outcome}, ${formatSeconds(event.seconds)}`;
      return [toned(text, event.outcome === "failed" ? "red" : "dim")];
    }
    case "host-finished":
      return [
        MARKS[event.outcome],
        event.putOff && event.outcome === "stopped" ? "put off" : event.outcome,
        event.outcome === "done" ? " in " : " after ",
        formatSeconds(event.seconds),
      ];
    case "pod-evicted":
      return [dim(`  ${event.deleted ? "deleted" : "evicted"} ${event.pod}`)];
    case "backup":
      return [`  ${event.kind} backup: ${event.path}`, dim(` (${formatBytes(event.bytes)})`)];
    case "progress": {
      const left = event.done < event.total ? `, ${formatEstimate(event.secondsLeft)} left` : "";
      return [dim(`${event.done} of ${plural(event.total, "step")}${left}`)];
    }
    case "notice":
      return event.level === "warning" ? [yellow(`warning: ${event.message}`)] : [event.message];
    case "run-finished":
      return [bold(OUTCOME_NAMES[event.summary.outcome]), dim(` (exit code ${event.summary.exitCode})`)];
  }
}
