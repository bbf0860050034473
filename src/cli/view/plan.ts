import type { Plan, PlanNode, VersionChange } from "../../plan/types.js";
import { listOf, plural } from "../../util/text.js";
import { addFindings } from "./findings.js";
import { bold, cyan, dim, green, MARKS, type Span, toWidth, widthOf, yellow } from "./line.js";
import { Page } from "./page.js";
import { resumptionOf, verdictOf, versionBlocks } from "./plan-facts.js";
import { addOnFailure, addOrder } from "./plan-order.js";
import { addWorkloads } from "./plan-workloads.js";
import type { Style } from "./style.js";
import { addWayBack } from "./way-back.js";
import { describeLeftBehind, MOST_NAMES, titleOf, versionLabel } from "./words.js";

const MOST_ROWS = 10;
const MOST_PODS = 4;

export function formatPlan(plan: Plan, style: Style, { verbose }: { verbose?: boolean } = {}): string {
  const page = new Page(style, verbose);
  page.heading(titleOf(plan), plan.cluster.endpoint);
  const resumption = resumptionOf(plan);
  if (resumption) page.prose([yellow("↻ ")], resumption);
  if (plan.steps.length > 0) {
    addVersions(page, plan);
    addOrder(page, plan.steps);
    addOnFailure(page, plan.onFailure ?? []);
    addPods(page, plan.nodes);
    addWorkloads(page, plan.workloads ?? []);
    addSentences(page, "Unavailable", plan.unavailable);
    addWayBack(page, plan.wayBack);
  }
  addSentences(page, "Left behind", describeLeftBehind(plan.leftBehind, page.most(MOST_NAMES)));
  addFindings(page, plan.findings);
  page.gap();
  addVerdict(page, plan);
  return page.toString();
}

function addVersions(page: Page, plan: Plan): void {
  const blocks = versionBlocks(plan, page.most(MOST_NAMES));
  if (blocks.length === 0) return;
  const all = blocks.flatMap((block) => block.changes);
  const widest = (text: (change: VersionChange) => string): number =>
    all.reduce((width, change) => Math.max(width, widthOf([text(change)])), 0);
  const [nameWidth, fromWidth] = [widest(({ component }) => component), widest(({ from }) => versionLabel(from))];
  page.heading("Versions");
  for (const { names, aside, changes } of blocks) {
    page.wrapped(["  "], cyan(names), dim(`  ${aside}`));
    for (const { component, from, to, note } of changes) {
      const move: Span[] = to === undefined ? [dim("   stays")] : [dim(" → "), green(versionLabel(to))];
      page.line(
        "    ",
        component.padEnd(nameWidth + 2),
        versionLabel(from).padEnd(fromWidth),
        ...move,
        dim(note ? `  ${note}` : ""),
      );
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
  const { mark, verdict, detail } = verdictOf(plan);
  page.wrapped(mark ? [MARKS[mark]] : [], bold(verdict), detail ?? "");
}
