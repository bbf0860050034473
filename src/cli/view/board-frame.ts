import { formatDuration } from "../../util/duration.js";
import { plural } from "../../util/text.js";
import type { Board, Row } from "./board.js";
import {
  bold,
  cyan,
  dim,
  green,
  type Line,
  progressBar,
  red,
  type Span,
  spaces,
  toWidth,
  truncate,
  widthOf,
  wrap,
  yellow,
} from "./line.js";
import { formatEstimate, formatSeconds, versionLabel } from "./words.js";

export interface FrameOptions {
  width: number;
  height: number;
  now: number;
  spinner: string;
}

const WIDEST_FRAME = 100;
const TIME_COLUMN = 8;
const MOST_WAIT_LINES = 3;
/** Of a cluster too large for the screen, this many finished and queued nodes frame those at work. */
const CONTEXT_ROWS = 3;

/** The live view at one moment, in no more than `height` lines. */
export function boardFrame(board: Board, given: FrameOptions): Line[] {
  const options = { ...given, width: Math.min(WIDEST_FRAME, given.width) };
  const waiting = board.waiting
    ? clamp([cyan(options.spinner), " "], board.waiting, options.width, MOST_WAIT_LINES)
    : [];
  if (board.title === undefined) return waiting;
  const top = [...header(board, options), ...waiting];
  return [...top, ...body(board, { ...options, height: options.height - top.length })];
}

function header(board: Board, { width, height, now, spinner }: FrameOptions): Line[] {
  const { title = "", progress, startedAt, play } = board;
  const fraction = progress.done / Math.max(1, progress.total);
  const seconds = board.secondsLeft(now);
  const estimate = seconds > 0 ? `${formatEstimate(seconds)} left` : "past the estimate";
  const left = fraction < 1 ? ` · ${estimate}` : "";
  const figures = [` ${Math.floor(fraction * 100)}%`.padStart(5), dim(` · ${formatDuration(now - startedAt)}${left}`)];
  const bar = progressBar(fraction, Math.max(0, Math.min(40, width - 42)));
  const playLine = play
    ? [cyan("▸ "), play.label, dim(`  ${play.done.size} of ${play.hosts.size}`)]
    : [cyan(`${spinner} `), "Starting"];
  const lines = [[bold(title)], [...bar, ...figures]];
  return height < 12 ? [...lines, playLine] : [[], ...lines, [], playLine];
}

function body(board: Board, options: FrameOptions): Line[] {
  const all = [...board.rows.values()].filter((row) => row.state !== "idle" || row.turns.length + row.finishedAs > 0);
  const busy = all.filter((row) => row.state !== "idle");
  const fits = all.length + Math.min(busy.length, MOST_WAIT_LINES) <= options.height;
  const { shown, footer } = fits ? { shown: all, footer: [] } : excerpt(board, all, busy, options.height - 1);
  const hostWidth = Math.min(
    Math.floor(options.width * 0.4),
    all.reduce((most, row) => Math.max(most, row.host.length), 0),
  );
  const versionWidth = Math.max(0, ...shown.map((row) => (row.version ? versionLabel(row.version).length + 2 : 0)));
  const waits = shown.filter((row) => row.waiting).length;
  const spare = Math.min(MOST_WAIT_LINES, Math.floor((options.height - shown.length - footer.length) / (waits || 1)));
  const lines = shown.flatMap((row): Line[] => {
    const { mark, text, time } = describe(row, board, options);
    const name = toWidth([row.state === "idle" ? row.host : bold(row.host)], hostWidth);
    const lead = [
      "  ",
      mark,
      " ",
      ...name,
      "  ",
      ...toWidth([dim(row.version ? versionLabel(row.version) : "")], versionWidth),
    ];
    const inline = row.waiting && spare < 1 ? [dim(` ↳ ${row.waiting}`)] : [];
    const room = Math.max(0, options.width - widthOf(lead) - TIME_COLUMN);
    const line = [...lead, ...toWidth([...text, ...inline], room), dim(time.padStart(TIME_COLUMN))];
    if (!row.waiting || spare < 1) return [line];
    return [line, ...clamp([spaces(Math.min(widthOf(lead), 20)), dim("↳ ")], row.waiting, options.width, spare)];
  });
  return [...lines, ...footer];
}

/** Failures first, then those at work, between the last to finish and the next to start. The rest are counted. */
function excerpt(board: Board, all: Row[], busy: Row[], height: number): { shown: Row[]; footer: Line[] } {
  const isDone = (row: Row): boolean => row.state === "idle" && !!board.play?.done.has(row.host);
  const isQueued = (row: Row): boolean => row.state === "idle" && !isDone(row) && !!board.play?.hosts.has(row.host);
  const [done, queued] = [all.filter(isDone), all.filter(isQueued)];
  const running = busy.filter((row) => row.state === "running");
  const troubled = busy.filter((row) => row.state !== "running");
  const atWork = [...troubled, ...running].slice(0, Math.max(0, height));
  const context = Math.max(0, Math.min(CONTEXT_ROWS, Math.floor((height - 2 * atWork.length) / 2)));
  const latest = context > 0 ? done.sort((a, b) => a.finishedAs - b.finishedAs).slice(-context) : [];
  const others = all.length - busy.length - done.length - queued.length;
  const counts = [
    `${done.length} done`,
    `${running.length} at work`,
    ...(troubled.length > 0 ? [`${troubled.length} failed or stopped`] : []),
    `${queued.length} queued`,
    ...(others > 0 ? [`${others} not in this play`] : []),
  ];
  return { shown: [...latest, ...atWork, ...queued.slice(0, context)], footer: [[dim(`  … ${counts.join(" · ")}`)]] };
}

function describe(row: Row, { play }: Board, { now, spinner }: FrameOptions): { mark: Span; text: Line; time: string } {
  const step = row.step?.name ?? "";
  if (row.state === "failed") return { mark: red("✖"), text: [red(`${step}: failed`)], time: "" };
  if (row.state === "stopped") return { mark: yellow("■"), text: [yellow(`${step}: stopped`)], time: "" };
  if (row.state === "running") {
    const evicted = row.evicted > 0 ? [dim(` · ${plural(row.evicted, "pod")} evicted`)] : [];
    const text = [step, ...evicted, ...(row.cordoned ? [dim(" · "), yellow("cordoned")] : [])];
    return { mark: cyan(spinner), text, time: formatDuration(now - (row.step?.since ?? now)) };
  }
  const [next] = row.turns;
  if (!next) return { mark: green("✔"), text: [green("done")], time: formatSeconds(row.seconds) };
  if (play?.done.has(row.host)) return { mark: green("✔"), text: [dim(`later: ${next.play}`)], time: "" };
  return { mark: dim("·"), text: [dim(play?.hosts.has(row.host) ? "queued" : `later: ${next.play}`)], time: "" };
}

function clamp(lead: Line, text: string, width: number, most: number): Line[] {
  const lines = wrap(lead, [dim(text)], width);
  const shown = lines.slice(0, most);
  if (lines.length > most) shown.push([...(shown.pop() ?? []), dim(" …")]);
  return shown.map((line) => truncate(line, width));
}
