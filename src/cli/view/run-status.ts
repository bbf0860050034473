import type { RunStatus } from "../../survey/status.js";
import { bold, cyan, dim, type Line, MARKS, type Span, wrap } from "./line.js";
import { formatEstimate, formatMoment, placesOf, progressBar, titleOf } from "./words.js";

interface RunParts {
  mark: Span;
  title: Span;
  holder: string;
  since: string;
  progress: Line;
  places: string;
}

function partsOf({ lock, run }: RunStatus): RunParts | undefined {
  const who = lock ?? (run && { holder: run.startedBy, since: run.startedAt, command: run.command });
  if (!who) return undefined;
  const progress = run?.progress;
  const left = progress && progress.done < progress.total && ` · ${formatEstimate(progress.secondsLeft)} left`;
  return {
    mark: lock ? cyan("▸ ") : MARKS.stopped,
    title: bold(`${run ? titleOf(run) : who.command} ${lock ? "is under way" : "is unfinished"}`),
    holder: who.holder,
    since: `${lock ? "since" : "begun"} ${formatMoment(who.since)}`,
    progress: progress ? [...progressBar(progress, 20), dim(left || "")] : [],
    places: placesOf(run?.inProgress ?? [], 3),
  };
}

/** Who is changing the cluster and how far they are. Empty when there is no run. */
export function runLines(status: RunStatus, width: number): Line[] {
  const parts = partsOf(status);
  if (!parts) return [];
  const { mark, title, holder, since, progress, places } = parts;
  return [
    ...wrap([mark], [title], width),
    ...wrap(["  "], [dim(`${holder}, ${since}`)], width),
    ...(progress.length > 0 ? [["  ", ...progress]] : []),
    ...(places ? wrap(["  "], [dim(status.lock ? "Now at " : "Stopped at "), places], width) : []),
  ];
}

/** The same in two lines, where rows are scarce. */
export function briefRunLines(status: RunStatus): Line[] {
  const parts = partsOf(status);
  if (!parts) return [];
  const { mark, title, holder, progress, places } = parts;
  return [
    [mark, title, dim(`  by ${holder}`)],
    ["  ", ...progress, progress.length > 0 && places ? dim(" · ") : "", places],
  ];
}
