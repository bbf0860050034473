import type { Plan, PlanNode, VersionChange } from "../../plan/types.js";
import { findStep } from "../../steps/index.js";
import { listOf, plural } from "../../util/text.js";
import { addFindings } from "./findings.js";
import { groupsOf } from "./fold.js";
import { bold, cyan, dim, green, red, type Span, spaces, widthOf, yellow } from "./line.js";
import { Page } from "./page.js";
import { addOrder } from "./plan-order.js";
import type { Style } from "./style.js";
import {
  describeLeftBehind,
  formatEstimate,
  formatMoment,
  namesOf,
  ROLE_NAMES,
  titleOf,
  versionLabel,
} from "./words.js";

const MOST_ROWS = 10;
const MOST_PODS = 4;
const ALL = Number.POSITIVE_INFINITY;

export function formatPlan(plan: Plan, style: Style, { verbose = false }: { verbose?: boolean } = {}): string {
  const page = new Page(style);
  page.heading(titleOf(plan), plan.cluster.endpoint);
  addResumption(page, plan);
  if (plan.steps.length > 0) {
    addVersions(page, plan, verbose);
    addOrder(page, plan.steps, verbose);
    addPods(page, plan.nodes, verbose);
    addSentences(page, "Unavailable", plan.unavailable, verbose);
  }
  addSentences(page, "Left behind", describeLeftBehind(plan.leftBehind, verbose ? ALL : undefined), verbose);
  addFindings(page, plan.findings, verbose);
  page.gap();
  addVerdict(page, plan);
  return page.toString();
}

function addResumption(page: Page, { resumes }: Plan): void {
  if (!resumes) return;
  const places = resumes.stoppedAt.map(({ host, step }) => `${step} on ${host}`);
  const where = places.length > 0 ? `at ${listOf(places)}` : "between nodes";
  page.prose(
    [yellow("↻ ")],
    `Resumes the run that ${resumes.startedBy} began at ${formatMoment(resumes.startedAt)}. It stopped ${where}.`,
  );
}

function addVersions(page: Page, { nodes, addons }: Plan, verbose: boolean): void {
  const moves = ({ versions }: PlanNode): boolean => versions.some((change) => change.to !== undefined);
  if (addons.length === 0 && !nodes.some(moves)) return;
  const most = verbose ? ALL : undefined;
  const blocks = groupsOf(nodes, (node) => JSON.stringify([node.role, node.versions])).map((group) => ({
    names: namesOf(
      group.map((node) => node.host),
      "node",
      most,
    ),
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

function addPods(page: Page, nodes: readonly PlanNode[], verbose: boolean): void {
  const drained = nodes.filter((node) => node.podsToMove.length > 0);
  if (drained.length === 0) return;
  const shown = verbose ? drained : drained.slice(0, drained.length > MOST_ROWS ? MOST_PODS : MOST_ROWS);
  const column = shown.reduce((width, node) => Math.max(width, widthOf([node.host])), 0);
  page.heading("Pods that will move", String(countPods(drained)));
  for (const { host, podsToMove } of shown) {
    page.wrapped(
      ["  ", cyan(host), spaces(column - widthOf([host]) + 2)],
      listOf(podsToMove, verbose ? ALL : MOST_PODS),
    );
  }
  const rest = drained.slice(shown.length);
  if (rest.length > 0) page.more(2, `${plural(countPods(rest), "pod")} on ${plural(rest.length, "more node")}`);
}

function countPods(nodes: readonly PlanNode[]): number {
  return nodes.reduce((sum, node) => sum + node.podsToMove.length, 0);
}

function addSentences(page: Page, title: string, sentences: readonly string[], verbose: boolean): void {
  if (sentences.length === 0) return;
  const shown = verbose ? sentences : sentences.slice(0, MOST_ROWS);
  page.heading(title);
  for (const sentence of shown) page.prose(["  ", dim("- ")], sentence);
  if (shown.length < sentences.length) page.more(2, `${sentences.length - shown.length} more`);
}

function addVerdict(page: Page, plan: Plan): void {
  const blockers = plan.findings.filter((finding) => finding.severity === "blocker");
  if (blockers.length > 0) {
    const kinds = listOf([...new Set(blockers.map((finding) => finding.id))], ALL);
    page.wrapped([red("✖ ")], bold(`Blocked by ${plural(blockers.length, "finding")}`), `: ${kinds}.`);
  } else if (plan.steps.length === 0) {
    page.wrapped([green("✔ ")], bold("Nothing to do."));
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
