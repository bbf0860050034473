import type { LeftBehind, Plan } from "../../plan/types.js";
import type { NodeOutcome, RunSummary } from "../../run/events.js";
import { groupBy } from "../../util/collections.js";
import { formatDuration, MINUTE, SECOND } from "../../util/duration.js";
import { listOf, plural } from "../../util/text.js";

export const ROLE_NAMES = { "control-plane": "control plane", worker: "worker" } as const;

export const OUTCOME_NAMES: Record<RunSummary["outcome"], string> = {
  done: "Done",
  failed: "Failed",
  interrupted: "Interrupted",
  paused: "Paused",
};

/** `v1.33.4` for `1.33.4`. Other text, such as `kubeadm's choice`, stays as it is. */
export function versionLabel(version: string | undefined): string {
  return version === undefined ? "unknown" : version.replace(/^(?=\d)/, "v");
}

export function versionMove(before: string | undefined, after: string | undefined): string {
  return before && before !== after ? `${versionLabel(before)} → ${versionLabel(after)}` : versionLabel(after);
}

export function titleOf({ path, playbook }: Pick<Plan, "path" | "playbook">): string {
  const target = path.at(-1);
  if (!target) return playbook === "upgrade" ? "Upgrade" : `Run ${playbook}`;
  const title = `${playbook === "upgrade" ? "Upgrade" : `Run ${playbook}`} to ${versionLabel(target)}`;
  return path.length > 1 ? `${title}, through ${listOf(path.slice(0, -1).map(versionLabel))}` : title;
}

export function playLabel(play: string, version: string | undefined): string {
  return version && !play.includes(version) ? `${play} (${versionLabel(version)})` : play;
}

/** A reason names what is awaited, such as `the API to answer`. */
export function waitingFor(reason: string): string {
  return /^waiting\b/i.test(reason) ? reason : `waiting for ${reason}`;
}

export function formatSeconds(seconds: number): string {
  return formatDuration(seconds * SECOND);
}

/** No more exact than an estimate deserves. */
export function formatEstimate(seconds: number): string {
  const ms = seconds * SECOND;
  if (ms < MINUTE) return "under a minute";
  const step = ms > 120 * MINUTE ? 10 * MINUTE : MINUTE;
  return `about ${formatDuration(Math.round(ms / step) * step)}`;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${["KiB", "MiB", "GiB"][power - 1]}`;
}

/** `2026-03-01 14:05:09 UTC`. */
export function formatMoment(time: string | number): string {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? String(time) : `${date.toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

export function timeOfDay(time: string | number): string {
  return formatMoment(time).slice(11, 19);
}

/** Names in full while they are few, and else counted. */
export function namesOf(names: readonly string[], noun: string, most: number = 8): string {
  return names.length > most ? `${plural(names.length, noun)}: ${listOf(names, 3)}` : listOf(names, most);
}

export function describeLeftBehind(nodes: readonly LeftBehind[], most?: number): string[] {
  return [
    ...groupBy(nodes, ({ version, reason }) => `${version ? `, at ${versionLabel(version)}` : ""}: ${reason}`),
  ].map(
    ([why, alike]) =>
      namesOf(
        alike.map((node) => node.host),
        "node",
        most,
      ) + why,
  );
}

export function nodeState({ ready, cordoned }: Pick<NodeOutcome, "ready" | "cordoned">): string {
  const state = ready === undefined ? "unknown" : ready ? "Ready" : "NotReady";
  return cordoned ? `${state}, cordoned` : state;
}
