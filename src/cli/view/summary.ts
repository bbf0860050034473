import type { Backup, NodeOutcome, RunSummary } from "../../run/events.js";
import { plural } from "../../util/text.js";
import { addCause } from "./error.js";
import { foldAlike, foldedName } from "./fold.js";
import { bold, dim, green, red, type Span, toned, yellow } from "./line.js";
import { Page } from "./page.js";
import type { Style } from "./style.js";
import {
  describeLeftBehind,
  formatBytes,
  formatSeconds,
  nodeState,
  OUTCOME_NAMES,
  ROLE_NAMES,
  versionLabel,
  versionMove,
} from "./words.js";

const MOST_BACKUPS = 12;

export function formatSummary(summary: RunSummary, style: Style): string {
  const page = new Page(style);
  const { failure } = summary;
  addOutcome(page, summary);
  addNodes(page, summary.nodes);
  if (summary.leftBehind.length > 0) page.heading("Left behind");
  for (const line of describeLeftBehind(summary.leftBehind)) page.prose(["  "], line, "yellow");
  addBackups(page, summary.backups);
  if (failure) {
    const isNamed = !failure.host || failure.message.startsWith(failure.host);
    page.gap();
    addCause(page, { ...failure, message: isNamed ? failure.message : `${failure.host}: ${failure.message}` });
  }
  if (failure ? failure.logs.length > 0 : summary.notes.length > 0) page.gap();
  for (const note of summary.notes) page.prose(failure ? ["  "] : [], note);
  if (failure?.fix) page.prose(["  "], failure.fix, "cyan");
  return page.toString();
}

function addOutcome(page: Page, { outcome, seconds, nodes, podsMoved }: RunSummary): void {
  const upgraded = nodes.filter(({ before, after }) => before && after && before !== after).length;
  const facts = [upgraded && `${plural(upgraded, "node")} upgraded`, podsMoved && `${plural(podsMoved, "pod")} moved`];
  const mark = { done: green("✔ "), failed: red("✖ "), interrupted: yellow("■ "), paused: yellow("■ ") }[outcome];
  page.wrapped(
    [mark],
    bold(`${OUTCOME_NAMES[outcome]} ${outcome === "done" ? "in" : "after"} ${formatSeconds(seconds)}`),
    ...facts.filter(Boolean).map((fact) => dim(` · ${fact}`)),
  );
}

function addNodes(page: Page, nodes: readonly NodeOutcome[]): void {
  if (nodes.length === 0) return;
  const hasApiServer = nodes.some((node) => node.apiServer);
  const groups = foldAlike(nodes, (node) =>
    [node.role, node.before, node.after, node.apiServer, nodeState(node)].join(),
  );
  const rows = groups.map(([node, ...alike]): Span[] => [
    foldedName(node.host, alike.length + 1),
    dim(ROLE_NAMES[node.role]),
    versionMove(node.before, node.after),
    node.apiServer ? versionLabel(node.apiServer) : "",
    toned(nodeState(node), node.ready === false ? "red" : node.ready && !node.cordoned ? "green" : "yellow"),
  ]);
  page.gap();
  page.table(2, [["NODE", "ROLE", "KUBELET", hasApiServer ? "API SERVER" : "", "STATE"].map(dim), ...rows]);
}

function addBackups(page: Page, backups: readonly Backup[]): void {
  if (backups.length === 0) return;
  page.heading("Backups");
  const folders = backups.map(({ path }) => path.slice(0, path.lastIndexOf("/") + 1));
  const folder = new Set(folders).size === 1 ? (folders[0] ?? "") : "";
  if (folder) page.line("  ", folder);
  for (const { host, path, bytes } of backups.slice(0, MOST_BACKUPS)) {
    const name = path.slice(folder.length);
    page.wrapped(
      [folder ? "    " : "  "],
      name,
      dim(`  ${formatBytes(bytes)}${name.includes(host) ? "" : `, of ${host}`}`),
    );
  }
  if (backups.length > MOST_BACKUPS) page.line("  ", dim(`… and ${backups.length - MOST_BACKUPS} more, in the log`));
}
