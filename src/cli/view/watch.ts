import type { Change, ClusterWatch } from "../../app/watch.js";
import type { RunStatus } from "../../survey/status.js";
import { dim, green, type Line, red, toned } from "./line.js";
import { jsonLine } from "./outlet.js";
import { Screen } from "./screen.js";
import type { OutputStream, Style } from "./style.js";
import { nodeWords, watchFrame } from "./watch-frame.js";
import { formatTimeLeft, placesOf, putOffWords, titleOf, versionLabel } from "./words.js";

export async function showWatch(
  watch: ClusterWatch,
  stream: OutputStream,
  style: Style,
  json: boolean,
  stop: AbortSignal,
): Promise<void> {
  const screen = new Screen(stream, style);
  await watch.follow(stop, (changes, now) => {
    if (json) screen.write(changes.map((change) => jsonLine({ time: new Date(now), ...change })).join(""));
    else if (style.animated) screen.draw(watchFrame(watch, now, screen.width, screen.height));
    else screen.stamp(now, changes.map(changeLine));
  });
  await screen.close();
}

function changeLine(change: Change): Line {
  const kind = dim(change.type.replace("-removed", "").padEnd(6));
  switch (change.type) {
    case "node":
      return [
        kind,
        change.name,
        `  ${versionLabel(change.version)}  `,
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
    progress && `${progress.done} of ${progress.total} steps, ${formatTimeLeft(progress)}`,
    placesOf(inProgress),
    run.putOff && putOffWords(run.putOff),
  ];
  return parts.filter(Boolean).join("; ");
}
