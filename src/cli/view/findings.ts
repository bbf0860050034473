import type { Finding } from "../../checks/types.js";
import { quote } from "../../util/shell.js";
import { listOf, plural } from "../../util/text.js";
import { groupsOf } from "./fold.js";
import { bold, cyan, dim, red, type Span, yellow } from "./line.js";
import type { Page } from "./page.js";
import { namesOf } from "./words.js";

const MOST_OF_A_KIND = 3;
const MOST_DIFF_LINES = 30;

const SECTIONS: { title: string; mark: Span; holds(finding: Finding): boolean }[] = [
  { title: "Good to know", mark: cyan("i"), holds: ({ severity }) => severity === "info" },
  { title: "Warnings", mark: yellow("!"), holds: ({ severity, accepted }) => severity === "warning" && !accepted },
  { title: "Accepted", mark: yellow("!"), holds: ({ severity, accepted }) => severity === "warning" && !!accepted },
  { title: "Blockers", mark: red("✖"), holds: ({ severity }) => severity === "blocker" },
];

/** Blockers come last, nearest the prompt. However many findings there are, every kind is shown. */
export function addFindings(page: Page, findings: readonly Finding[], verbose: boolean): void {
  for (const { title, mark, holds } of SECTIONS) {
    const held = findings.filter(holds);
    if (held.length === 0) continue;
    page.heading(title, held.length > 1 ? String(held.length) : "");
    for (const [at, kind] of groupsOf(held, (finding) => finding.id).entries()) {
      if (at > 0) page.gap();
      addKind(page, kind, mark, verbose);
    }
  }
}

function addKind(page: Page, kind: readonly [Finding, ...Finding[]], mark: Span, verbose: boolean): void {
  const groups = groupsOf(kind, (finding) => (verbose ? finding : likeness(finding)));
  const shown = verbose ? groups : groups.slice(0, MOST_OF_A_KIND);
  for (const [at, group] of shown.entries()) {
    if (at > 0) page.gap();
    addGroup(page, group, mark, verbose);
  }
  const rest = groups.slice(shown.length).flatMap((group) => group.map((finding) => finding.subject));
  if (rest.length > 0) page.more(4, `${rest.length} more of this kind: ${listOf(rest, 3)}`);
  if (kind.length > 1 && kind.every(isWaivable) && (rest.length > 0 || shown.some((g) => g.length > MOST_OF_A_KIND))) {
    page.line("    ", dim(`For all ${kind.length}: `), cyan(`--accept ${quote(kind[0].id)}`));
  }
}

function addGroup(page: Page, group: readonly [Finding, ...Finding[]], mark: Span, verbose: boolean): void {
  const [first] = group;
  const subjects = [...new Set(group.map((finding) => finding.subject))];
  page.wrapped(["  ", mark, " "], bold(namesOf(subjects, "subject", 5)), dim(`  [${first.id}]`));
  page.prose(["    "], first.message);
  if (group.some((finding) => finding.message !== first.message)) {
    page.wrapped(
      ["    "],
      dim(`The same goes for the ${group.length > 2 ? plural(group.length - 1, "other") : "other"}.`),
    );
  }
  if (first.diff) page.diff(4, first.diff, verbose ? Number.POSITIVE_INFINITY : MOST_DIFF_LINES);
  if (first.accepted && first.ifAccepted) page.prose(["    ", dim("Then ")], first.ifAccepted);
  else if (first.fix) page.prose(["    ", dim(first.severity === "info" ? "" : "Fix  ")], first.fix);
  if (!isWaivable(first)) return;
  for (const [at, subject] of subjects.slice(0, MOST_OF_A_KIND).entries()) {
    const waiver = quote(`${first.id}:${subject}`.replaceAll("\0", ""));
    page.line("    ", dim(at === 0 ? "Or   " : "     "), cyan(`--accept ${waiver}`));
  }
  page.prose(["    ", dim("Then ")], first.ifAccepted ?? "");
}

function isWaivable({ severity, ifAccepted }: Finding): boolean {
  return severity === "blocker" && ifAccepted !== undefined;
}

/** Findings are alike when only their subject tells them apart. */
function likeness({ subject, message, fix, diff, ifAccepted }: Finding): string {
  return JSON.stringify([[message, fix, ifAccepted].map((text) => text?.replaceAll(subject, "")), diff]);
}
