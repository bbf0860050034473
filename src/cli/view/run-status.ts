import type { RunStatus } from "../../survey/status.js";
import { listOf } from "../../util/text.js";
import { bold, cyan, dim, type Line, progressBar, type Span, wrap, yellow } from "./line.js";
import { formatEstimate, formatMoment, titleOf } from "./words.js";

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
  return {
    mark: lock ? cyan("▸ ") : yellow("■ "),
    title: bold(`${run ? titleOf(run) : who.command} ${lock ? "is under way" : "is unfinished"}`),
    holder: who.holder,
    since: `${lock ? "since" : "begun"} ${formatMoment(who.since)}`,
    progress: run?.progress ? progressLine(run.progress) : [],
    places: listOf(run?.inProgress.map(({ host, step }) => `${step} on ${host}`) ?? [], 3),
  };
}

function progressLine({ done, total, secondsLeft }: { done: number; total: number; secondsLeft: number }): Line {
  const fraction = done / Math.max(1, total);
  const left = dim(done < total ? ` · ${formatEstimate(secondsLeft)} left` : "");
  return [...progressBar(fraction, 20), ` ${Math.floor(fraction * 100)}%`, left];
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
