import type { RunStatus } from "../survey/status.js";
import { listOf } from "../util/text.js";
import { bold, cyan, dim, type Line, progressBar, wrap, yellow } from "./line.js";
import { formatEstimate, formatMoment, titleOf } from "./words.js";

const BAR_WIDTH = 24;

/** Who is changing the cluster and how far they are. Empty when there is no run. */
export function runLines({ lock, run }: RunStatus, width: number): Line[] {
  const who = lock ?? (run && { holder: run.startedBy, since: run.startedAt, command: run.command });
  if (!who) return [];
  const title = bold(`${run ? titleOf(run) : who.command} ${lock ? "is under way" : "is unfinished"}`);
  const lines = wrap([lock ? cyan("▸ ") : yellow("■ ")], [title], width);
  lines.push(...wrap(["  "], [dim(`${who.holder}, ${lock ? "since" : "begun"} ${formatMoment(who.since)}`)], width));
  if (run?.progress) {
    const { done, total, secondsLeft } = run.progress;
    const fraction = done / Math.max(1, total);
    const left = dim(done < total ? ` · ${formatEstimate(secondsLeft)} left` : "");
    lines.push(["  ", ...progressBar(fraction, BAR_WIDTH), ` ${Math.floor(fraction * 100)}%`, left]);
  }
  const places = run?.inProgress.map(({ host, step }) => `${step} on ${host}`) ?? [];
  if (places.length > 0) lines.push(...wrap(["  "], [dim(lock ? "Now at " : "Stopped at "), listOf(places, 3)], width));
  return lines;
}
