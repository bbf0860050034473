import type { Plan, PlanNode, VersionChange } from "../../plan/types.js";
import { findStep } from "../../steps/index.js";
import { listOf, plural } from "../../util/text.js";
import { addFindings } from "./findings.js";
import { groupsOf } from "./fold.js";
import { bold, cyan, dim, green, MARKS, type Span, toWidth, widthOf, yellow } from "./line.js";
import { Page } from "./page.js";
import { addOrder } from "./plan-order.js";
import type { Style } from "./style.js";
import {
  describeLeftBehind,
  formatEstimate,
  formatMoment,
  MOST_NAMES,
  ROLE_NAMES,
  stoppedAt,
  titleOf,
  versionLabel,
} from "./words.js";

const MOST_ROWS = 10;
const MOST_PODS = 4;

export function formatPlan(plan: Plan, style: Style, { verbose }: { verbose?: boolean } = {}): string {
  const page = new Page(style, verbose);
  page.heading(titleOf(plan), plan.cluster.endpoint);
  addResumption(page, plan);
  if (plan.steps.length > 0) {
    addVersions(page, plan);
    addOrder(page, plan.steps);
    addPods(page, plan.nodes);
    addSentences(page, "Unavailable", plan.unavailable);
  }
  addSentences(page, "Left behind", describeLeftBehind(plan.leftBehind, page.most(MOST_NAMES)));
  addFindings(page, plan.findings);
  page.gap();
  addVerdict(page, plan);
  return page.toString();
}

function addResumption(page: Page, { resumes }: Plan): void {
  if (!resumes) return;
  const began = `Resumes the run that ${resumes.startedBy} began at ${formatMoment(resumes.startedAt)}.`;
  page.prose([yellow("↻ ")], `${began} ${stoppedAt(resumes.stoppedAt)}`);
}

function addVersions(page: Page, { nodes, addons }: Plan): void {
  const moves = ({ versions }: PlanNode): boolean => versions.some((change) => change.to !== undefined);
  if (addons.length === 0 && !nodes.some(moves)) return;
  const blocks = groupsOf(nodes, (node) => JSON.stringify([node.role, node.versions])).map((group) => ({
    names: page.hosts(group, "node"),
    aside: `${ROLE_NAMES[group[0].role]}${group.length > 1 ? "s" : ""}`,
    changes: group[0].versions,
  }));
  if (addons.length > 0) blocks.push({ names: "Add-ons", aside: "", changes: addons });
  const all = blocks.flatMap((block) => block.changes);
  const widest = (text: (change: VersionChange) => string): number =>
    all.reduce((width, change) => Math.max(width, widthOf([text(change)])), 0);
  const [nameWidth, fromWidth] = [widest(({ component }) => component), widest(({ from }) => versionLabel(from))];
  page.heading("Versions");
  for (const { names, aside, changes } of blocks) {
    page.wrapped(["  "], cyan(names), dim(`  ${aside}`));
    for (const { component, from, to } of changes) {
      const move: Span[] = to === undefined ? [dim("   stays")] : [dim(" → "), green(versionLabel(to))];
      page.line("    ", component.padEnd(nameWidth + 2), versionLabel(from).padEnd(fromWidth), ...move);
    }
  }
}

function addPods(page: Page, nodes: readonly PlanNode[]): void {
  const drained = nodes.filter((node) => node.podsToMove.length > 0);
  if (drained.length === 0) return;
  const most = drained.length > MOST_ROWS ? MOST_PODS : MOST_ROWS;
  const column = Math.max(...drained.slice(0, page.most(most)).map(({ host }) => widthOf([host])));
  const nameRest = (rest: PlanNode[]): string =>
    `${plural(countPods(rest), "pod")} on ${plural(rest.length, "more node")}`;
  page.heading("Pods that will move", String(countPods(drained)));
  for (const { host, podsToMove } of page.some(drained, most, 2, nameRest))
    page.wrapped(["  ", ...toWidth([cyan(host)], column + 2)], listOf(podsToMove, page.most(MOST_PODS)));
}

function countPods(nodes: readonly PlanNode[]): number {
  return nodes.reduce((sum, node) => sum + node.podsToMove.length, 0);
}

function addSentences(page: Page, title: string, sentences: readonly string[]): void {
  if (sentences.length > 0) page.heading(title);
  for (const sentence of page.some(sentences, MOST_ROWS, 2, (rest) => `${rest.length} more`))
    page.prose(["  ", dim("- ")], sentence);
}

function addVerdict(page: Page, plan: Plan): void {
  const blockers = plan.findings.filter((finding) => finding.severity === "blocker");
  if (blockers.length > 0) {
    const kinds = listOf([...new Set(blockers.map((finding) => finding.id))], blockers.length);
    page.wrapped([MARKS.failed], bold(`Blocked by ${plural(blockers.length, "finding")}`), `: ${kinds}.`);
  } else if (plan.steps.length === 0) {
    page.wrapped([MARKS.done], bold("Nothing to do."));
  } else {
    const changing = plan.nodes.filter((node) => node.changes).length;
    const drains = plan.steps.some(({ step }) => findStep(step)?.effect === "drains");
    const facts = [
      `${changing} of ${plural(plan.nodes.length, "node")} ${changing === 1 ? "changes" : "change"}`,
      ...(drains ? [`at most ${plan.maxUnavailable} out at a time`] : []),
      formatEstimate(plan.estimatedSeconds),
    ];
    page.wrapped([], bold(facts.join(" · ")));
  }
}
