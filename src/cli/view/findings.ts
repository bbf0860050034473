import type { Finding } from "../../checks/types.js";
import { quote } from "../../util/shell.js";
import { listOf, plural } from "../../util/text.js";
import { type Group, groupsOf } from "./fold.js";
import { bold, cyan, dim, MARKS, type Span } from "./line.js";
import type { Page } from "./page.js";
import { namesOf } from "./words.js";

const MOST_OF_A_KIND = 3;
const MOST_JOBS = 10;
const MOST_DIFF_LINES = 30;
/** There is one for each rule that the user wrote, and each is there to be checked. */
const NEVER_FOLDED: ReadonlySet<string> = new Set(["drain-rule", "drain-rule-unused"]);

export const SECTIONS: { title: string; mark: Span; holds(finding: Finding): boolean }[] = [
  { title: "Good to know", mark: MARKS.info, holds: ({ severity }) => severity === "info" },
  { title: "Warnings", mark: MARKS.warning, holds: ({ severity, accepted }) => severity === "warning" && !accepted },
  { title: "Accepted", mark: MARKS.warning, holds: ({ severity, accepted }) => severity === "warning" && !!accepted },
  { title: "Blockers", mark: MARKS.failed, holds: ({ severity }) => severity === "blocker" },
];

/** Blockers come last, nearest the prompt. However many findings there are, every kind is shown. */
export function addFindings(page: Page, findings: readonly Finding[]): void {
  for (const { title, mark, holds } of SECTIONS) {
    const held = findings.filter(holds);
    if (held.length === 0) continue;
    page.heading(title, held.length > 1 ? String(held.length) : "");
    for (const kind of groupsOf(held, (finding) => finding.id)) addKind(page, kind, mark, held[0]);
  }
}

function addKind(page: Page, kind: Group<Finding>, mark: Span, top: Finding | undefined): void {
  const isWhole = page.verbose || NEVER_FOLDED.has(kind[0].id);
  const most = isWhole ? Number.POSITIVE_INFINITY : kind[0].id === "job-running" ? MOST_JOBS : MOST_OF_A_KIND;
  const groups = groupsOf(kind, (finding) => (isWhole ? finding : likeness(finding)));
  const nameRest = (rest: Finding[][]): string => {
    const subjects = rest.flat().map(({ subject }) => subject);
    return `${subjects.length} more of this kind: ${listOf(subjects, 3)}`;
  };
  for (const group of page.some(groups, most, 4, nameRest)) {
    if (group[0] !== top) page.gap();
    addGroup(page, group, mark);
  }
  const isFolded = groups.length > most || groups.some(({ length }) => length > MOST_OF_A_KIND);
  if (isFolded && kind.every(isWaivable))
    page.line("    ", dim(`For all ${kind.length}: `), cyan(`--accept ${quote(kind[0].id)}`));
}

function addGroup(page: Page, group: Group<Finding>, mark: Span): void {
  const [first] = group;
  const subjects = [...new Set(group.map((finding) => finding.subject))];
  page.wrapped(["  ", mark], bold(namesOf(subjects, "subject", 5)), dim(`  [${first.id}]`));
  page.prose(["    "], first.message);
  const others = group.length > 2 ? plural(group.length - 1, "other") : "other";
  if (group.some(({ message }) => message !== first.message))
    page.prose(["    "], `The same goes for the ${others}.`, "dim");
  if (first.diff) page.diff(4, first.diff, MOST_DIFF_LINES);
  if (first.accepted && first.ifAccepted) page.prose(["    ", dim("Then ")], first.ifAccepted);
  else if (first.fix) page.prose(["    ", dim(first.severity === "info" ? "" : "Fix  ")], first.fix);
  if (!isWaivable(first)) return;
  for (const [at, subject] of subjects.slice(0, MOST_OF_A_KIND).entries()) {
    page.line("    ", dim(at === 0 ? "With " : "     "), cyan(acceptFlag({ id: first.id, subject })));
  }
  page.prose(["    ", dim("Then ")], first.ifAccepted ?? "");
}

export function acceptFlag({ id, subject }: Pick<Finding, "id" | "subject">): string {
  return `--accept ${quote(`${id}:${subject}`.replaceAll("\0", ""))}`;
}

export function isWaivable({ severity, ifAccepted }: Finding): boolean {
  return severity === "blocker" && ifAccepted !== undefined;
}

/** Findings are alike when only their subject tells them apart. */
function likeness({ subject, message, fix, diff, ifAccepted }: Finding): string {
  return JSON.stringify([[message, fix, ifAccepted].map((text) => text?.replaceAll(subject, "")), diff]);
}
