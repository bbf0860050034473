import type { PlanStep } from "../../plan/types.js";
import { listOf, plural } from "../../util/text.js";
import { type Group, groupsOf, splitPlays } from "./fold.js";
import { cyan, dim, type Span, spaces, widthOf, yellow } from "./line.js";
import type { Page } from "./page.js";
import { versionLabel } from "./words.js";

const MOST_DIFFS = 3;
const MOST_DIFF_LINES = 40;
const MOST_VARIANTS = 4;
const WIDEST_NAME = 34;

/** One host's, in one play. */
type Steps = Group<PlanStep>;

/** Plays in order, each with its hosts and their steps. Hosts that take the same steps are shown together. */
export function addOrder(page: Page, steps: readonly PlanStep[]): void {
  const plays = splitPlays(steps);
  const hasPasses = new Set(steps.map((step) => step.version).filter(Boolean)).size > 1;
  const seen = new Map<string, number>();
  let version: string | undefined;
  page.heading("Order", plural(steps.length, "step"));
  for (const [at, play] of plays.entries()) {
    if (hasPasses && play[0].version && play[0].version !== version) {
      if (at > 0) page.gap();
      version = play[0].version;
      page.line("  ", cyan(`To ${versionLabel(version)}`));
    }
    const number = dim(`${String(at + 1).padStart(String(plays.length).length + 2)}. `);
    const shape = play.map((step) => `${step.play} ${step.host} ${shapeOf(step)} ${step.diff}`).join("\n");
    const earlier = page.verbose ? undefined : seen.get(shape);
    seen.set(shape, earlier ?? at + 1);
    if (earlier) page.wrapped([number], play[0].play, dim(`  as in ${earlier}`));
    else addPlay(page, play, number);
  }
}

export function addOnFailure(page: Page, [first, ...others]: readonly PlanStep[]): void {
  if (!first) return;
  page.heading("Only on trouble");
  addPlay(page, [first, ...others], "  ");
}

export function shapeOf({ step, name, hook, with: guest, when, once, commands }: PlanStep): string {
  return JSON.stringify([step, name, hook, guest, when, once, commands]);
}

function addPlay(page: Page, play: Group<PlanStep>, number: Span): void {
  const indent = widthOf([number]);
  const shape = (steps: Steps): string =>
    steps.map((step) => shapeOf(step) + (page.verbose ? step.detail : "")).join("\n");
  const byHost = groupsOf(play, (step) => step.host);
  const variants = groupsOf(byHost, shape);
  const hosts = (alike: Steps[]): string => page.hosts(alike.map(([first]) => first));
  page.wrapped([number], play[0].play, cyan(variants.length === 1 ? `  ${hosts(byHost)}` : ""));
  for (const alike of page.some(variants, MOST_VARIANTS, indent, (rest) => `other steps on ${hosts(rest.flat())}`)) {
    if (variants.length > 1) page.wrapped([spaces(indent)], cyan(hosts(alike)));
    addSteps(page, alike, indent + 2);
  }
}

function addSteps(page: Page, alike: Group<Steps>, indent: number): void {
  const [first] = alike;
  const room = Math.min(WIDEST_NAME, page.style.width / 2);
  const column = Math.max(0, ...first.map(({ name }) => widthOf([name])).filter((width) => width <= room));
  for (const [at, step] of first.entries()) {
    const across = alike.flatMap((steps) => steps[at] ?? []);
    const remarks = remarksOn(step, across);
    const padding = column - widthOf([step.name]);
    if (padding >= 0) page.wrapped([spaces(indent), step.name, spaces(padding + 2)], ...remarks);
    else {
      page.wrapped([spaces(indent)], step.name);
      if (remarks.length > 0) page.wrapped([spaces(indent + Math.max(column, 2) + 2)], ...remarks);
    }
    if (page.verbose) for (const command of step.commands ?? []) page.line(spaces(indent + 2), dim("$ "), command);
    addDiffs(page, across, indent + 2);
  }
}

function remarksOn({ name, hook, with: guest, when, once }: PlanStep, across: readonly PlanStep[]): Span[] {
  const described = across.find((step) => step.detail);
  const varies = across.some((step) => step.detail !== described?.detail);
  return [
    ...(hook ? [yellow(`hook ${hook} `)] : []),
    ...(guest ? [yellow(`--with ${guest}${described || when || once ? ":" : ""} `)] : []),
    ...(when ? [yellow(`only if ${when} `)] : []),
    ...(once ? [yellow("on one host of each batch ")] : []),
    ...(described && (varies || !name.includes(described.detail ?? ""))
      ? [dim(`${varies ? `e.g. ${described.host}: ` : ""}${described.detail}`)]
      : []),
  ];
}

function addDiffs(page: Page, across: readonly PlanStep[], indent: number): void {
  const groups = groupsOf(across, (step) => step.diff).filter(([{ diff }]) => diff);
  for (const group of page.some(groups, MOST_DIFFS, indent, (rest) => plural(rest.length, "more diff"))) {
    const hosts = group.map((step) => step.host);
    if (group.length < across.length) page.wrapped([spaces(indent)], dim(`on ${listOf(hosts)}:`));
    page.diff(indent, group[0].diff ?? "", MOST_DIFF_LINES);
  }
}
