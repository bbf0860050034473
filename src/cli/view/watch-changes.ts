import type { RunStatus } from "../../survey/status.js";
import { listOf } from "../../util/text.js";
import { dim, green, type Line, red, toned } from "./line.js";
import { type NodeRow, nodeWords, type PodRow } from "./watch-rows.js";
import { formatEstimate, titleOf, versionLabel } from "./words.js";

/** With `time`, this is a line of `status --watch --json`. */
export type Change =
  | ({ type: "node" } & NodeRow)
  | ({ type: "pod" } & PodRow)
  | { type: "node-removed" | "pod-removed"; name: string }
  | { type: "api"; reachable: boolean; error?: string }
  | ({ type: "run"; error?: string } & RunStatus);

export function changeLine(change: Change): Line {
  const kind = dim(change.type.replace("-removed", "").padEnd(6));
  switch (change.type) {
    case "node":
      return [
        kind,
        `${change.name}  ${versionLabel(change.version)}  `,
        toned(nodeWords(change), change.ready ? undefined : "red"),
      ];
    case "pod": {
      const restarts = change.restarts > 0 ? `, restarts: ${change.restarts}` : "";
      const status = toned(change.status, change.healthy ? undefined : "yellow");
      const ready = `${change.readyContainers}/${change.containers}`;
      return [kind, `${change.name}  ${ready}  `, status, change.node ? ` on ${change.node}` : "", restarts];
    }
    case "api":
      return [kind, change.reachable ? green("answering") : red(`away: ${change.error}`)];
    case "run":
      return [kind, change.error ? `could not be read: ${change.error}` : runWords(change)];
    default:
      return [kind, `${change.name}  gone`];
  }
}

function runWords({ lock, run }: RunStatus): string {
  if (!run) return lock ? `${lock.holder} holds the lock: ${lock.command}` : "none under way";
  const { progress, inProgress } = run;
  const parts = [
    `${titleOf(run)}, ${lock ? `by ${lock.holder}` : "unfinished"}`,
    progress && `${progress.done} of ${progress.total} steps, ${formatEstimate(progress.secondsLeft)} left`,
    listOf(inProgress.map(({ host, step }) => `${step} on ${host}`)),
  ];
  return parts.filter(Boolean).join("; ");
}
