import type { PlanStep } from "../../plan/types.js";
import { listOf, plural } from "../../util/text.js";
import { groupsOf } from "./fold.js";
import { cyan, dim, type Span, spaces, widthOf, yellow } from "./line.js";
import type { Page } from "./page.js";
import { namesOf, versionLabel } from "./words.js";

const MOST_DIFFS = 3;
const MOST_DIFF_LINES = 40;
const MOST_VARIANTS = 4;
const WIDEST_NAME = 34;

type Turn = [PlanStep, ...PlanStep[]];

/** Plays in order, each with its hosts and their steps. Hosts that take the same steps are shown together. */
export function addOrder(page: Page, steps: readonly PlanStep[], verbose: boolean): void {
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
    const earlier = verbose ? undefined : seen.get(shape);
    if (earlier) {
      page.wrapped([number], play[0].play, dim(`  as in ${earlier}`));
      continue;
    }
    seen.set(shape, at + 1);
    addPlay(page, play, number, verbose);
  }
}

function splitPlays(steps: readonly PlanStep[]): Turn[] {
  const plays: Turn[] = [];
  for (const step of steps) {
    const play = plays.at(-1);
    if (play && play[0].play === step.play && play[0].version === step.version) play.push(step);
    else plays.push([step]);
  }
  return plays;
}

function shapeOf({ step, name, hook, when }: PlanStep): string {
  return `${step} ${name} ${hook} ${when}`;
}

function addPlay(page: Page, play: Turn, number: Span, verbose: boolean): void {
  const indent = widthOf([number]);
  const variants = groupsOf(
    groupsOf(play, (step) => step.host),
    (turn) => turn.map((step) => shapeOf(step) + (verbose ? step.detail : "")).join("\n"),
  );
  const shown = verbose ? variants : variants.slice(0, MOST_VARIANTS);
  const hostsOf = (turns: readonly Turn[]): string =>
    namesOf(
      turns.map((turn) => turn[0].host),
      "host",
      verbose ? Number.POSITIVE_INFINITY : undefined,
    );
  page.wrapped([number], play[0].play, cyan(variants.length === 1 ? `  ${hostsOf(variants.flat())}` : ""));
  for (const turns of shown) {
    if (variants.length > 1) page.wrapped([spaces(indent)], cyan(hostsOf(turns)));
    addSteps(page, turns, indent + 2, verbose);
  }
  const rest = variants.slice(shown.length).flat();
  if (rest.length > 0) page.more(indent, `other steps on ${hostsOf(rest)}`);
}

function addSteps(page: Page, turns: readonly [Turn, ...Turn[]], indent: number, verbose: boolean): void {
  const [first] = turns;
  const room = Math.min(WIDEST_NAME, page.style.width / 2);
  const column = Math.max(0, ...first.map(({ name }) => widthOf([name])).filter((width) => width <= room));
  for (const [at, step] of first.entries()) {
    const across = turns.flatMap((turn) => turn[at] ?? []);
    const remarks = remarksOn(step, across);
    const padding = column - widthOf([step.name]);
    if (padding >= 0) page.wrapped([spaces(indent), step.name, spaces(padding + 2)], ...remarks);
    else {
      page.wrapped([spaces(indent)], step.name);
      if (remarks.length > 0) page.wrapped([spaces(indent + Math.max(column, 2) + 2)], ...remarks);
    }
    addDiffs(page, across, indent + 2, verbose);
  }
}

function remarksOn({ hook, when }: PlanStep, across: readonly PlanStep[]): Span[] {
  const described = across.find((step) => step.detail);
  const varies = across.some((step) => step.detail !== described?.detail);
  return [
    ...(hook ? [yellow(`hook ${hook} `)] : []),
    ...(when ? [yellow(`only if ${when} `)] : []),
    ...(described ? [dim(`${varies ? `e.g. ${described.host}: ` : ""}${described.detail}`)] : []),
  ];
}

function addDiffs(page: Page, across: readonly PlanStep[], indent: number, verbose: boolean): void {
  const groups = groupsOf(
    across.filter((step) => step.diff),
    (step) => step.diff,
  );
  const shown = verbose ? groups : groups.slice(0, MOST_DIFFS);
  for (const group of shown) {
    const hosts = group.map((step) => step.host);
    if (group.length < across.length) page.wrapped([spaces(indent)], dim(`on ${listOf(hosts)}:`));
    page.diff(indent, group[0].diff ?? "", verbose ? Number.POSITIVE_INFINITY : MOST_DIFF_LINES);
  }
  if (groups.length > shown.length) page.more(indent, plural(groups.length - shown.length, "more diff"));
}
