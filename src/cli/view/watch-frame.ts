import type { ClusterWatch } from "../../app/watch.js";
import type { NodeRow, PodRow, Tracked } from "../../app/watch-rows.js";
import { formatDuration, SECOND } from "../../util/duration.js";
import { plural } from "../../util/text.js";
import { groupsOf } from "./fold.js";
import { bold, cyan, dim, type Line, red, type Span, table, toned } from "./line.js";
import { runLines } from "./run-status.js";
import { ROLE_NAMES, timeOfDay, versionLabel } from "./words.js";

const RECENT_MS = 30 * SECOND;
const byName = new Intl.Collator("en", { numeric: true }).compare;
const isRecent = (changedAt: number | undefined, now: number): boolean => now - (changedAt ?? -Infinity) < RECENT_MS;
const CORDONS = { kuberoll: ", cordoned by kuberoll", other: ", cordoned" };
const PASSING = /^(Terminating|Pending|NotReady|\w+(Creating|Initializing))$/;

export function nodeWords({ ready, cordonedBy }: NodeRow): string {
  return (ready ? "Ready" : "NotReady") + (cordonedBy ? CORDONS[cordonedBy] : "");
}

/** The cluster on one screen. Where that is too small, what is unhealthy or changing comes first. */
export function watchFrame(watch: ClusterWatch, now: number, width: number, height: number): Line[] {
  const top = header(watch, now);
  if (!watch.cluster.hasSynced) return top;
  const room = height - top.length - 4;
  const nodeRoom = Math.min(watch.nodes.rows.length, Math.max(Math.ceil(room * 0.55), room - watch.pods.rows.length));
  return [...top, [], ...nodeTable(watch, now, width, nodeRoom), [], ...podTable(watch, now, width, room - nodeRoom)];
}

function header(watch: ClusterWatch, now: number): Line[] {
  const { away, run = {}, runProblem } = watch;
  const [nodes, pods, hasSynced] = [watch.nodes.rows, watch.pods.rows, watch.cluster.hasSynced];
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
  return [...lines, ...runLines(run)];
}

function nodeTable({ nodes, run }: ClusterWatch, now: number, width: number, room: number): Line[] {
  const steps = new Map(run?.run?.inProgress.map(({ host, step }) => [host, step]));
  const urgency = (row: NodeRow): number => (!row.ready ? 2 : row.cordonedBy || steps.has(row.name) ? 1 : 0);
  const { shown, rest } = choose(nodes.rows, room, now, urgency, (row) => `${row.role} ${row.name}`);
  const rows = shown.map(({ row, changedAt }): Span[] => [
    isRecent(changedAt, now) ? bold(row.name) : row.name,
    dim(ROLE_NAMES[row.role]),
    versionLabel(row.version),
    toned(nodeWords(row), !row.ready ? "red" : row.cordonedBy ? "yellow" : "green"),
    cyan(steps.get(row.name) ?? ""),
  ]);
  const head = ["NODE", "ROLE", "VERSION", "STATUS", shown.some(({ row }) => steps.has(row.name)) ? "STEP" : ""];
  return [...table([head.map(dim), ...rows], width), ...remainder(rest, "node", (row) => !row.ready, "NotReady")];
}

function podTable({ pods }: ClusterWatch, now: number, width: number, room: number): Line[] {
  const urgency = (row: PodRow): number => (row.healthy ? 0 : 1);
  const { shown, rest } = choose(pods.rows, room, now, urgency, (row) => row.name);
  const rows = shown.map(({ row, changedAt }): Span[] => [
    isRecent(changedAt, now) ? bold(row.name) : row.name,
    `${row.readyContainers}/${row.containers}`,
    toned(row.status, row.healthy ? "green" : PASSING.test(row.status) ? "yellow" : "red"),
    row.restarts > 0 ? String(row.restarts) : dim("0"),
    row.node ?? dim("none"),
  ]);
  const head = ["POD", "READY", "STATUS", "RESTARTS", "NODE"].map(dim);
  return [...table([head, ...rows], width), ...remainder(rest, "pod", (row) => !row.healthy, "unhealthy")];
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
