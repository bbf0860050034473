import type { RunStatus } from "../../survey/status.js";
import { bold, cyan, dim, type Line, MARKS, wrap, yellow } from "./line.js";
import { formatMoment, formatTimeLeft, placesOf, progressBar, putOffWords, titleOf } from "./words.js";

/** Who is changing the cluster and how far they are. Without `width` it is two lines, for where rows are scarce. */
export function runLines({ lock, run }: RunStatus, width?: number): Line[] {
  const who = lock ?? (run && { holder: run.startedBy, since: run.startedAt, command: run.command });
  if (!who) return [];
  const mark = lock ? cyan("▸ ") : MARKS.stopped;
  const title = bold(`${run ? titleOf(run) : who.command} ${lock ? "is under way" : "is unfinished"}`);
  const { progress, inProgress = [], putOff = [] } = run ?? {};
  const left = progress && progress.done < progress.total ? ` · ${formatTimeLeft(progress)}` : "";
  const bar = progress ? [...progressBar(progress, 20), dim(left)] : [];
  const reason = lock?.reason ?? run?.reason;
  const places = placesOf(inProgress, 3);
  if (width === undefined) {
    const waiting = yellow(putOff.length > 0 ? `  ${putOffWords(putOff)}` : "");
    const first = [mark, title, dim(`  by ${who.holder}`), waiting];
    return [first, ["  ", ...bar, dim(progress && places ? " · " : ""), places]];
  }
  return [
    ...wrap([mark], [title], width),
    ...wrap(["  "], [dim(`${who.holder}, ${lock ? "since" : "begun"} ${formatMoment(who.since)}`)], width),
    ...(reason ? wrap(["  "], [dim("Reason: "), reason], width) : []),
    ...(progress ? [["  ", ...bar]] : []),
    ...(places ? wrap(["  "], [dim(lock ? "Now at " : "Stopped at "), places], width) : []),
    ...putOff.flatMap(({ host, message, details }) =>
      wrap(["  "], [yellow(`${host} is put off: `), details[0] ?? message], width),
    ),
  ];
}
