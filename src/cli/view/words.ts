import type { LeftBehind, Plan } from "../../plan/types.js";
import type { RunSummary } from "../../run/events.js";
import { formatDuration, MINUTE, SECOND } from "../../util/duration.js";
import { listOf, plural } from "../../util/text.js";
import { groupsOf } from "./fold.js";
import { cyan, dim, type Line } from "./line.js";

export const MOST_NAMES = 8;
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

const VERBS = new Map([
  ["upgrade", "Upgrade"],
  ["rollback", "Roll back"],
]);

export function titleOf({ path, playbook, with: guests }: Pick<Plan, "path" | "playbook" | "with">): string {
  const target = path.at(-1);
  const title = (VERBS.get(playbook) ?? `Run ${playbook}`) + (target ? ` to ${versionLabel(target)}` : "");
  const stops = path.slice(0, -1).map(versionLabel);
  return [title, stops.length > 0 && `through ${listOf(stops)}`, guests && `with ${listOf(guests)}`]
    .filter(Boolean)
    .join(", ");
}

export function playLabel(play: string, version: string | undefined): string {
  return version && !play.includes(version) ? `${play} (${versionLabel(version)})` : play;
}

export function withHost(host: string | undefined, message: string): string {
  return !host || message.startsWith(host) ? message : `${host}: ${message}`;
}

/** `drain on w1 and settle on w2`. */
export function placesOf(steps: readonly { host: string; step: string }[], most?: number): string {
  const places = steps.map(({ host, step }) => `${step} on ${host}`);
  return listOf(places, most);
}

export function putOffWords(putOff: readonly { host: string }[], fate: string = "put off"): string {
  return `${listOf(
    putOff.map(({ host }) => host),
    3,
  )} ${fate}`;
}

export function stoppedAt(steps: readonly { host: string; step: string }[]): string {
  return steps.length > 0 ? `It stopped at ${placesOf(steps)}.` : "It stopped between nodes.";
}

export function progressBar({ done, total }: { done: number; total: number }, width: number): Line {
  const fraction = Math.min(1, done / Math.max(1, total));
  const filled = Math.round(fraction * width);
  return [cyan("━".repeat(filled)), dim("─".repeat(width - filled)), ` ${Math.floor(fraction * 100)}%`.padStart(5)];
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

export function formatTimeLeft({ secondsLeft, overdue }: { secondsLeft: number; overdue?: boolean }): string {
  return overdue ? "time left unknown" : `${formatEstimate(secondsLeft)} left`;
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
export function namesOf(names: readonly string[], noun: string, most: number = MOST_NAMES): string {
  return names.length > most ? `${plural(names.length, noun)}: ${listOf(names, 3)}` : listOf(names, most);
}

export function describeLeftBehind(nodes: readonly LeftBehind[], most?: number): string[] {
  return groupsOf(nodes, ({ version, reason }) => `${version} ${reason}`).map((alike) => {
    const [{ version, reason }] = alike;
    const hosts = alike.map(({ host }) => host);
    return `${namesOf(hosts, "node", most)}${version ? `, at ${versionLabel(version)}` : ""}: ${reason}`;
  });
}
