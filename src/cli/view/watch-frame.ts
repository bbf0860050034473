import type { RunStatus } from "../../survey/status.js";
import { formatDuration, SECOND } from "../../util/duration.js";
import { plural } from "../../util/text.js";
import { groupsOf } from "./fold.js";
import { bold, cyan, dim, type Line, red, type Span, table, toned } from "./line.js";
import { briefRunLines } from "./run-status.js";
import { type NodeRow, nodeWords, type PodRow, type Tracked } from "./watch-rows.js";
import { ROLE_NAMES, timeOfDay, versionLabel } from "./words.js";

const RECENT_MS = 30 * SECOND;
const byName = new Intl.Collator("en", { numeric: true }).compare;

export interface Picture {
  now: number;
  nodes: readonly Tracked<NodeRow>[];
  pods: readonly Tracked<PodRow>[];
  /** Whether the API has been read at least once. */
  hasSynced: boolean;
  away?: { since: number; problem: string };
  run: RunStatus;
  /** Why `run` may be out of date. */
  runProblem?: string;
}

/** The cluster on one screen. Where that is too small, what is unhealthy or changing comes first. */
export function watchFrame(picture: Picture, width: number, height: number): Line[] {
  const top = header(picture);
  if (!picture.hasSynced) return top;
  const room = height - top.length - 4;
  const nodeRoom = Math.min(picture.nodes.length, Math.max(Math.ceil(room * 0.55), room - picture.pods.length));
  return [...top, [], ...nodeTable(picture, width, nodeRoom), [], ...podTable(picture, width, room - nodeRoom)];
}

function header({ now, nodes, pods, hasSynced, away, run, runProblem }: Picture): Line[] {
  const versions = groupsOf(nodes, ({ row }) => row.version).map(
    (group) => `${group.length} at ${versionLabel(group[0].row.version)}`,
  );
  const counts = [
    bold(`${nodes.filter(({ row }) => row.ready).length}/${nodes.length} nodes Ready`),
    ` · ${pods.filter(({ row }) => row.healthy).length}/${pods.length} pods healthy`,
    dim(` · ${versions.join(", ")}`),
  ];
  const lines: Line[] = [[dim(`${timeOfDay(now)}Z  `), ...(hasSynced ? counts : ["Waiting for the API"])]];
  if (away) {
    const stale = hasSynced ? " Below is the last that it showed." : "";
    const alarm = toned(`✖ The API has been away for ${formatDuration(now - away.since)}.`, "alarm");
    lines.push([alarm, red(stale)], [dim(`  ${away.problem}`)]);
  }
  if (runProblem) lines.push([toned(`! The run's state could not be read: ${runProblem}`, "yellow")]);
  return [...lines, ...briefRunLines(run)];
}

function nodeTable({ nodes, now, run }: Picture, width: number, room: number): Line[] {
  const steps = new Map(run.run?.inProgress.map(({ host, step }) => [host, step]));
  const urgency = (row: NodeRow): number => (!row.ready ? 2 : row.cordonedBy || steps.has(row.name) ? 1 : 0);
  const { shown, rest } = choose(nodes, room, now, urgency, (row) => `${row.role} ${row.name}`);
  const rows = shown.map(({ row, changedAt }): Span[] => [
    nameOf(row.name, changedAt, now),
    dim(ROLE_NAMES[row.role]),
    versionLabel(row.version),
    toned(nodeWords(row), !row.ready ? "red" : row.cordonedBy ? "yellow" : "green"),
    cyan(steps.get(row.name) ?? ""),
  ]);
  const head = ["NODE", "ROLE", "VERSION", "STATUS", shown.some(({ row }) => steps.has(row.name)) ? "STEP" : ""];
  return [...table([head.map(dim), ...rows], width), ...remainder(rest, "node", (row) => !row.ready, "NotReady")];
}

function podTable({ pods, now }: Picture, width: number, room: number): Line[] {
  const urgency = (row: PodRow): number => (row.healthy ? 0 : 1);
  const { shown, rest } = choose(pods, room, now, urgency, (row) => row.name);
  const isPassing = (row: PodRow): boolean =>
    /^(Terminating|Pending|NotReady|\w+(Creating|Initializing))$/.test(row.status);
  const rows = shown.map(({ row, changedAt }): Span[] => [
    nameOf(row.name, changedAt, now),
    `${row.readyContainers}/${row.containers}`,
    toned(row.status, row.healthy ? "green" : isPassing(row) ? "yellow" : "red"),
    row.restarts > 0 ? String(row.restarts) : dim("0"),
    row.node ?? dim("none"),
  ]);
  const head = ["POD", "READY", "STATUS", "RESTARTS", "NODE"].map(dim);
  return [...table([head, ...rows], width), ...remainder(rest, "pod", (row) => !row.healthy, "unhealthy")];
}

function isRecent(changedAt: number | undefined, now: number): boolean {
  return changedAt !== undefined && now - changedAt < RECENT_MS;
}

function nameOf(name: string, changedAt: number | undefined, now: number): Span {
  return isRecent(changedAt, now) ? bold(name) : name;
}

function choose<Row>(
  all: readonly Tracked<Row>[],
  room: number,
  now: number,
  urgencyOf: (row: Row) => number,
  keyOf: (row: Row) => string,
): { shown: Tracked<Row>[]; rest: Row[] } {
  const inOrder = (a: Tracked<Row>, b: Tracked<Row>): number => byName(keyOf(a.row), keyOf(b.row));
  if (all.length <= room) return { shown: all.toSorted(inOrder), rest: [] };
  const rank = ({ row, changedAt }: Tracked<Row>): number => 2 * urgencyOf(row) + Number(isRecent(changedAt, now));
  const compare = (a: Tracked<Row>, b: Tracked<Row>): number =>
    rank(b) - rank(a) || (b.changedAt ?? 0) - (a.changedAt ?? 0) || inOrder(a, b);
  // One pass that keeps the best few, since sorting 150,000 pods for every frame would take most of a core.
  const best: Tracked<Row>[] = [];
  for (const each of all) {
    const worst = best[room - 2];
    if (room < 2 || (worst && compare(each, worst) >= 0)) continue;
    best.push(each);
    best.sort(compare).splice(room - 1);
  }
  const chosen = new Set(best);
  const shown = best.sort((a, b) => rank(b) - rank(a) || inOrder(a, b));
  return { shown, rest: all.filter((each) => !chosen.has(each)).map(({ row }) => row) };
}

function remainder<Row>(rest: readonly Row[], noun: string, isBad: (row: Row) => boolean, bad: string): Line[] {
  if (rest.length === 0) return [];
  const count = rest.filter(isBad).length;
  return [[dim(`… and ${plural(rest.length, `more ${noun}`)}`), count > 0 ? red(`, ${count} ${bad}`) : ""]];
}
