import type { NodeOutcome, RunSummary } from "../../run/events.js";
import type { Backup } from "../../steps/context.js";
import { formatBytes, plural } from "../../util/text.js";
import { compareVersions } from "../../util/version.js";
import { addCause } from "./error.js";
import { foldAlike, foldedName } from "./fold.js";
import { bold, dim, MARKS, type Span, toned } from "./line.js";
import { Page } from "./page.js";
import type { Style } from "./style.js";
import { addWayBack } from "./way-back.js";
import { describeLeftBehind, formatSeconds, OUTCOME_NAMES, ROLE_NAMES, versionLabel, withHost } from "./words.js";

const MOST_BACKUPS = 12;

export function formatSummary(summary: RunSummary, style: Style): string {
  const page = new Page(style);
  const { failure } = summary;
  addOutcome(page, summary);
  addNodes(page, summary.nodes);
  if (summary.leftBehind.length > 0) page.heading("Left behind");
  for (const line of describeLeftBehind(summary.leftBehind)) page.prose(["  "], line, "yellow");
  addBackups(page, summary.backups);
  addWayBack(page, summary.wayBack);
  addPutOff(page, summary);
  if (failure) {
    page.gap();
    addCause(page, { ...failure, message: withHost(failure.host, failure.message) });
  }
  if (failure ? failure.logs.length > 0 : summary.notes.length > 0) page.gap();
  for (const note of summary.notes) page.prose(failure ? ["  "] : [], note);
  if (failure?.fix) page.prose(["  "], failure.fix, "cyan");
  return page.toString();
}

/** The nodes that were put off, but for the one that the failure itself is about. */
export function addPutOff(page: Page, summary: RunSummary): void {
  for (const putOff of summary.putOff?.filter(({ host }) => host !== summary.failure?.host) ?? []) {
    page.gap();
    addCause(page, putOff);
    if (putOff.fix && putOff.fix !== summary.failure?.fix) page.prose(["  "], putOff.fix, "cyan");
  }
}

/** How many nodes have a newer kubelet than when the command began, and how many an older one. */
export function countMoves(nodes: readonly NodeOutcome[]): { upgraded: number; rolledBack: number } {
  const orders = nodes.map(({ before, after }) => (before && after ? compareVersions(after, before) : 0));
  return {
    upgraded: orders.filter((order) => order > 0).length,
    rolledBack: orders.filter((order) => order < 0).length,
  };
}

function addOutcome(page: Page, { outcome, seconds, nodes, podsMoved }: RunSummary): void {
  const { upgraded, rolledBack } = countMoves(nodes);
  const facts = [
    upgraded && `${plural(upgraded, "node")} upgraded`,
    rolledBack && `${plural(rolledBack, "node")} rolled back`,
    podsMoved && `${plural(podsMoved, "pod")} moved`,
  ];
  page.wrapped(
    [MARKS[outcome === "done" || outcome === "failed" ? outcome : "stopped"]],
    bold(`${OUTCOME_NAMES[outcome]} ${outcome === "done" ? "in" : "after"} ${formatSeconds(seconds)}`),
    ...facts.filter(Boolean).map((fact) => dim(` · ${fact}`)),
  );
}

/** A node's role, kubelet, API server and state. */
export function nodeCells({ role, before, after, apiServer, ready, cordoned }: NodeOutcome): string[] {
  return [
    ROLE_NAMES[role],
    (before && before !== after ? `${versionLabel(before)} → ` : "") + versionLabel(after),
    apiServer ? versionLabel(apiServer) : "",
    (ready === undefined ? "unknown" : ready ? "Ready" : "NotReady") + (cordoned ? ", cordoned" : ""),
  ];
}

export function nodeTone({ ready, cordoned }: NodeOutcome): "red" | "yellow" | "green" {
  return ready === false ? "red" : ready && !cordoned ? "green" : "yellow";
}

function addNodes(page: Page, nodes: readonly NodeOutcome[]): void {
  if (nodes.length === 0) return;
  const rows = foldAlike(nodes, nodeCells).map((group): Span[] => {
    const [role = "", kubelet = "", apiServer = "", state = ""] = nodeCells(group[0]);
    return [foldedName(group), dim(role), kubelet, apiServer, toned(state, nodeTone(group[0]))];
  });
  const head = ["NODE", "ROLE", "KUBELET", nodes.some((node) => node.apiServer) ? "API SERVER" : "", "STATE"];
  page.gap();
  page.table(2, [head.map(dim), ...rows]);
}

function addBackups(page: Page, backups: readonly Backup[]): void {
  if (backups.length === 0) return;
  page.heading("Backups");
  const folders = backups.map(({ path }) => path.slice(0, path.lastIndexOf("/") + 1));
  const folder = new Set(folders).size === 1 ? (folders[0] ?? "") : "";
  if (folder) page.line("  ", folder);
  for (const { host, path, bytes } of backups.slice(0, MOST_BACKUPS)) {
    const name = path.slice(folder.length);
    const aside = dim(`  ${formatBytes(bytes)}${name.includes(host) ? "" : `, of ${host}`}`);
    page.wrapped([folder ? "    " : "  "], name, aside);
  }
  if (backups.length > MOST_BACKUPS) page.line("  ", dim(`… and ${backups.length - MOST_BACKUPS} more, in the log`));
  const commands = backups.flatMap(({ restoreCommand }) => restoreCommand ?? []);
  if (commands.length > 0) page.line("  ", dim("To return etcd to a snapshot, and lose all later changes:"));
  for (const command of commands) page.line("    ", command);
}
