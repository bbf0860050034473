import { overdueAfter } from "../../plan/estimate.js";
import { formatDuration, SECOND } from "../../util/duration.js";
import { plural } from "../../util/text.js";
import {
  bold,
  cyan,
  dim,
  green,
  type Line,
  MARKS,
  red,
  type Span,
  spaces,
  toWidth,
  widthOf,
  wrap,
  yellow,
} from "./line.js";
import type { HostInfo, HostTask, PlayTasks } from "./live-tasks.js";
import { formatSeconds, formatTimeLeft, progressBar, versionLabel } from "./words.js";

export interface LiveRun {
  title: string;
  since: number;
  progress: { done: number; total: number; secondsLeft: number; time: string };
  hosts: Map<string, HostInfo>;
  play?: PlayTasks;
  /** When the wait began that holds up the whole run. */
  waitingSince?: number;
}

interface Frame {
  width: number;
  height: number;
  now: number;
  spinner: string;
}

/** Without a task, the host is not in this play. */
type Row = HostInfo & { task?: HostTask };

const WIDEST_FRAME = 100;
const TIME_COLUMN = 8;
const MOST_WAIT_LINES = 3;
/** Of a cluster too large for the screen, this many finished and queued nodes frame those at work. */
const CONTEXT_ROWS = 3;

const isDone = ({ task }: Row): boolean => task?.isCompleted() === true;
const isQueued = ({ task }: Row): boolean => task?.hasSubtasks() === false;
const isAtWork = ({ task }: Row): boolean => task?.hasSubtasks() === true && task.isStarted();
const isBusy = ({ task }: Row): boolean => task?.hasSubtasks() === true && !task.isCompleted();

/** The live view at one moment, in no more than `height` lines. `wait` is what the whole run waits for. */
export function liveFrame(run: LiveRun | undefined, wait: string, given: Frame): Line[] {
  const frame = { ...given, width: Math.min(WIDEST_FRAME, given.width) };
  const waiting = wait ? clamp([cyan(frame.spinner), " "], wait, frame.width, MOST_WAIT_LINES) : [];
  if (!run) return waiting;
  const tasks = new Map(run.play?.list.tasks.map((task) => [task.title, task]));
  const rows = [...run.hosts.values()].map((info) => ({ ...info, task: tasks.get(info.name) }));
  const top = [...header(run, rows, frame), ...waiting];
  return [...top, ...body(rows, { ...frame, height: frame.height - top.length })];
}

/** Counts down between estimates, and claims nothing while a step or a wait has outrun its own, or a node is put off. */
function timeLeft({ progress, waitingSince }: LiveRun, rows: readonly Row[], now: number): string {
  const { done, total, secondsLeft, time } = progress;
  const begun = rows.filter(isAtWork).reduce((sum, { task }) => sum + (task?.subtasks.length ?? 0), 0);
  const seconds = Math.max(secondsLeft - (now - Date.parse(time)) / SECOND, secondsLeft * (1 - begun / (total - done)));
  const isLate = (since: number, estimate: number): boolean => now - since > overdueAfter(estimate) * SECOND;
  const steps = rows.filter(isAtWork).flatMap(({ step }) => step ?? []);
  const isStuck =
    steps.length > 0
      ? steps.some(({ since, estimatedSeconds }) => isLate(since, estimatedSeconds ?? Number.POSITIVE_INFINITY))
      : isLate(waitingSince ?? now, 0);
  return formatTimeLeft({
    secondsLeft: seconds,
    overdue: isStuck || rows.some(({ isPutOff }) => isPutOff) || !(seconds > 0),
  });
}

function header(run: LiveRun, rows: readonly Row[], { width, height, now, spinner }: Frame): Line[] {
  const { title, progress, since, play } = run;
  const left = progress.done < progress.total ? ` · ${timeLeft(run, rows, now)}` : "";
  const bar = [
    ...progressBar(progress, Math.max(0, Math.min(40, width - 42))),
    dim(` · ${formatDuration(now - since)}${left}`),
  ];
  const playLine = play
    ? [cyan("▸ "), play.title, dim(`  ${rows.filter(isDone).length} of ${play.list.tasks.length}`)]
    : [cyan(`${spinner} `), "Starting"];
  return height < 12 ? [[bold(title)], bar, playLine] : [[], [bold(title)], bar, [], playLine];
}

function body(all: Row[], frame: Frame): Line[] {
  const { width, height } = frame;
  const fits = all.length + Math.min(all.filter(isBusy).length, MOST_WAIT_LINES) <= height;
  const [shown, footer] = fits ? [all, []] : [excerpt(all, height - 1), [tally(all)]];
  const nameWidth = Math.min(Math.floor(width * 0.4), Math.max(...all.map(({ name }) => name.length)));
  const versions = shown.map(({ version }) => (version ? `${versionLabel(version)}  ` : ""));
  const versionWidth = Math.max(...versions.map(({ length }) => length));
  const waits = shown.filter(({ task }) => task?.output).length;
  const spare = Math.min(MOST_WAIT_LINES, Math.floor((height - shown.length - footer.length) / (waits || 1)));
  const lines = shown.flatMap((row, at): Line[] => {
    const { mark, text, time = "" } = describe(row, frame);
    const name = toWidth([isBusy(row) ? bold(row.name) : row.name], nameWidth);
    const lead = ["  ", mark, ...name, "  ", ...toWidth([dim(versions[at] ?? "")], versionWidth)];
    const wait = row.task?.output;
    const inline = wait && spare < 1 ? dim(` ↳ ${wait}`) : "";
    const room = Math.max(0, width - widthOf(lead) - TIME_COLUMN);
    const line = [...lead, ...toWidth([...text, inline], room), dim(time.padStart(TIME_COLUMN))];
    if (!wait || spare < 1) return [line];
    return [line, ...clamp([spaces(Math.min(widthOf(lead), 20)), dim("↳ ")], wait, width, spare)];
  });
  return [...lines, ...footer];
}

/** Those that have failed or are in a step, between the last to finish and the next to start. */
function excerpt(all: Row[], height: number): Row[] {
  const urgency = (row: Row): number => (isAtWork(row) ? Number(row.step !== undefined) : 2);
  const busy = all.filter(isBusy);
  const chosen = new Set(busy.toSorted((a, b) => urgency(b) - urgency(a)).slice(0, Math.max(0, height)));
  const context = Math.max(0, Math.min(CONTEXT_ROWS, Math.floor((height - 2 * chosen.size) / 2)));
  const done = all.filter(isDone).sort((a, b) => (a.finished?.at ?? 0) - (b.finished?.at ?? 0));
  const latest = context > 0 ? done.slice(-context) : [];
  return [...latest, ...busy.filter((row) => chosen.has(row)), ...all.filter(isQueued).slice(0, context)];
}

function tally(all: Row[]): Line {
  const count = (holds: (row: Row) => boolean): number => all.filter(holds).length;
  const [troubled, others] = [count(isBusy) - count(isAtWork), count(({ task }) => !task)];
  const counts = [
    `${count(isDone)} done`,
    `${count(isAtWork)} at work`,
    troubled && `${troubled} failed, stopped or put off`,
    `${count(isQueued)} queued`,
    others && `${others} not in this play`,
  ];
  return [dim(`  … ${counts.filter(Boolean).join(" · ")}`)];
}

function describe(row: Row, { now, spinner }: Frame): { mark: Span; text: Line; time?: string } {
  const { task, step, plays, finished } = row;
  const title = task?.subtasks?.find((each) => each.isStarted() || each.hasFailed())?.title ?? "";
  if (row.isPutOff && !isQueued(row)) return { mark: MARKS.stopped, text: [yellow("put off"), dim(" · in service")] };
  if (task?.hasFailed()) return { mark: MARKS.failed, text: [red(`${title}: failed`)] };
  if (isAtWork(row)) {
    const evicted = step?.evicted ? dim(` · ${plural(step.evicted, "pod")} evicted`) : "";
    const text = [
      step ? title : dim(`next: ${title}`),
      evicted,
      ...(row.cordoned ? [dim(" · "), yellow("cordoned")] : []),
    ];
    return { mark: cyan(`${spinner} `), text, time: step && formatDuration(now - step.since) };
  }
  if (isBusy(row)) return { mark: MARKS.stopped, text: [yellow(`${task?.message.skip}: stopped`)] };
  if (isQueued(row)) return { mark: dim("· "), text: [dim("queued")] };
  if (plays[0]) return { mark: task ? MARKS.done : dim("· "), text: [dim(`later: ${plays[0][0].play}`)] };
  return { mark: MARKS.done, text: [green("done")], time: formatSeconds(finished?.seconds ?? 0) };
}

function clamp(lead: Line, text: string, width: number, most: number): Line[] {
  const lines = wrap(lead, [dim(text)], width);
  return lines.slice(0, most).map((line, at) => (at === most - 1 && lines.length > most ? [...line, dim(" …")] : line));
}
