import { posix } from "node:path";
import type { History } from "../../app/history.js";
import { actorName } from "../../host/actor.js";
import type { Attempt, PastRun } from "../../survey/history.js";
import { formatDuration } from "../../util/duration.js";
import { formatBytes, listOf, plural } from "../../util/text.js";
import { groupsOf } from "./fold.js";
import { bold, cyan, dim, MARKS, type Span, spaces, type Tone, toned } from "./line.js";
import { Page } from "./page.js";
import type { Style } from "./style.js";
import { formatMoment, titleOf, versionLabel } from "./words.js";

const MOST_RUNS = 20;
const MOST_LISTED = 5;
const INDENT = 5;
const LABEL_WIDTH = 10;

const OUTCOMES: Record<PastRun["outcome"], [mark: Span, words: string, tone: Tone]> = {
  done: [MARKS.done, "done", "green"],
  running: [cyan("▸ "), "running", "cyan"],
  failed: [MARKS.failed, "failed", "red"],
  killed: [MARKS.failed, "killed", "red"],
  interrupted: [MARKS.stopped, "interrupted", "yellow"],
  paused: [MARKS.stopped, "paused", "yellow"],
  "given-up": [MARKS.stopped, "given up", "yellow"],
  replaced: [MARKS.stopped, "replaced", "yellow"],
  unrecorded: [MARKS.stopped, "stopped", "yellow"],
};

const shortId = (id: string): string => id.slice(0, 8);

function nameOf(run: PastRun): string {
  return run.playbook === "abort" ? "Clean up" : titleOf(run) + (run.from ? `, from ${versionLabel(run.from)}` : "");
}

function addField(page: Page, label: string, ...body: Span[]): void {
  page.wrapped([spaces(INDENT), dim(label.padEnd(LABEL_WIDTH))], ...body);
}

/** `count` may be more than the history has kept the names of. */
function counted(page: Page, names: readonly string[], count: number): string {
  const shown = names.slice(0, page.most(count > MOST_LISTED + 1 ? MOST_LISTED : count));
  return listOf(shown.length < count ? [...shown, `${count - shown.length} more`] : shown, count);
}

/** The snapshots by name, since a restore asks for one. */
function addBackups(page: Page, { backups, adminHost }: Attempt): void {
  for (const files of groupsOf(backups, ({ path }) => posix.dirname(path))) {
    addField(page, "Backups", `on ${adminHost}, in ${posix.dirname(files[0].path)}`);
    const named = files.filter(({ kind }) => page.verbose || kind === "etcd");
    for (const { path, bytes, sha256 } of named) {
      addField(page, "", posix.basename(path), dim(` (${formatBytes(bytes)})`));
      if (page.verbose) addField(page, "", dim(`sha256:${sha256}`));
    }
    const others = files.filter((file) => !named.includes(file)).map(({ host }) => host);
    if (others.length > 0) addField(page, "", `/etc/kubernetes of ${listOf([...new Set(others)])}`);
  }
}

/** What is as it was in the attempt before is not said again. */
function addAttempt(page: Page, attempt: Attempt, number: number, before: Attempt | undefined): void {
  const { outcome, startedAt, endedAt, error } = attempt;
  const [, words, tone] = OUTCOMES[outcome];
  const took = endedAt && formatDuration(Math.max(0, Date.parse(endedAt) - Date.parse(startedAt)));
  page.wrapped(
    [dim(`${String(number).padStart(INDENT - 2)}  `)],
    `${formatMoment(startedAt)}  ${actorName(attempt)}  `,
    toned(words, tone),
    dim(took ? ` ${["done", "given-up"].includes(outcome) ? "in" : "after"} ${took}` : ""),
  );
  if (outcome === "unrecorded") addField(page, "", dim("From the journal: that kuberoll recorded no attempts."));
  const fields: Record<string, (of: Attempt) => string | undefined> = {
    Reason: ({ reason }) => reason,
    Command: ({ command }) => command,
    Hosts: ({ hosts, hostCount }) => counted(page, hosts, hostCount),
    Accepted: ({ accepted, acceptedCount }) => counted(page, accepted, acceptedCount),
    kuberoll: ({ version }) => (page.verbose ? version : undefined),
  };
  for (const [label, textOf] of Object.entries(fields)) {
    const text = textOf(attempt);
    if (text && (page.verbose || !before || text !== textOf(before))) addField(page, label, text);
  }
  addBackups(page, attempt);
  if (error && outcome === "failed") addField(page, "Error", error);
}

function addRun(page: Page, run: PastRun, { runs, clusterId }: History): void {
  const [mark, words, tone] = OUTCOMES[run.outcome];
  page.gap();
  page.wrapped([mark], bold(nameOf(run)), "  ", toned(words, tone), dim(`  run ${shortId(run.run)}`));
  if (run.clusterId && clusterId && run.clusterId !== clusterId)
    page.wrapped(["  "], dim("The cluster had another CA then, and may have been built anew since."));
  for (const [at, attempt] of run.attempts.entries()) addAttempt(page, attempt, at + 1, run.attempts[at - 1]);
  const successor = runs.find((other) => other.run === run.replacedBy);
  if (successor) page.wrapped(["  "], `Replaced by run ${shortId(successor.run)}: ${nameOf(successor)}.`);
  if (run.unfinished && run.outcome !== "running")
    page.wrapped(["  "], "Unfinished: its command resumes it, and `kuberoll abort` gives it up.");
}

/** The newest run comes last, where the prompt is. */
export function formatHistory(history: History, style: Style, { verbose = false } = {}): string {
  const page = new Page(style, verbose);
  const { runs, unreached } = history;
  const shown = runs.slice(-page.most(MOST_RUNS));
  if (runs.length === 0) page.line("No run is on record for this cluster.");
  if (shown.length < runs.length)
    page.wrapped([], dim(`… ${plural(runs.length - shown.length, "earlier run")} (--verbose shows all)`));
  for (const run of shown) addRun(page, run, history);
  if (unreached.length > 0) {
    page.gap();
    page.wrapped([MARKS.warning], `${listOf(unreached)} could not be reached, so this is what the others hold.`);
  }
  return page.toString();
}
