import type { Finding } from "../../checks/types.js";
import type { Plan, PlanStep } from "../../plan/types.js";
import { acceptFlag, isWaivable, SECTIONS } from "./findings.js";
import { type Group, groupsOf, splitPlays } from "./fold.js";
import { code, fenced, item, table, text } from "./markdown.js";
import { resumptionOf, verdictOf, versionBlocks } from "./plan-facts.js";
import { shapeOf } from "./plan-order.js";
import { WORKLOAD_COLUMNS, workloadCells } from "./plan-workloads.js";
import { describeLeftBehind, formatMoment, playLabel, titleOf, versionLabel } from "./words.js";

const ALL = Number.POSITIVE_INFINITY;

/** The whole plan, with nothing folded, as GitHub-flavoured Markdown. */
export function planMarkdown(plan: Plan): string {
  const { verdict, detail = "" } = verdictOf(plan);
  const { endpoint } = plan.cluster;
  const blocks = [
    `# ${text(titleOf(plan))}`,
    `**${text(verdict)}**${text(detail)}`,
    `Planned at ${text(formatMoment(plan.createdAt).replace(/:\d\d UTC/, " UTC"))}${endpoint ? ` for ${code(endpoint)}` : ""}.`,
    text(resumptionOf(plan) ?? ""),
    ...findings(plan.findings),
    ...(plan.steps.length > 0 ? work(plan) : []),
    ...section("Left behind", bullets(describeLeftBehind(plan.leftBehind, ALL))),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

function section(title: string, ...blocks: string[]): string[] {
  return blocks.some(Boolean) ? [`## ${title}`, ...blocks] : [];
}

function bullets(sentences: readonly string[]): string {
  return sentences.map((sentence) => `- ${text(sentence)}`).join("\n");
}

function textTable(head: readonly string[], rows: readonly string[][]): string {
  return rows.length > 0
    ? table(
        head,
        rows.map((cells) => cells.map(text)),
      )
    : "";
}

function work(plan: Plan): string[] {
  const versions = versionBlocks(plan, ALL).flatMap(({ names, aside, changes }) =>
    changes.map(({ component, from, to, note }, at) => [
      at > 0 ? "" : `${names}${aside && ` (${aside})`}`,
      component,
      versionLabel(from),
      `${to === undefined ? "stays" : versionLabel(to)}${note ? ` (${note})` : ""}`,
    ]),
  );
  const pods = plan.nodes.flatMap(({ host, podsToMove }) =>
    podsToMove.length > 0 ? [[host, podsToMove.join(", ")]] : [],
  );
  const plays = splitPlays(plan.steps).flatMap((steps, at) => {
    const [{ play, version }] = steps;
    return [
      `### ${at + 1}. ${text(playLabel(play, plan.path.length > 1 ? version : undefined))}`,
      ...playBlocks(steps),
    ];
  });
  return [
    ...section("Versions", textTable(["Where", "Component", "From", "To"], versions)),
    ...section("Unavailable", bullets(plan.unavailable)),
    ...section("The way back", plan.wayBack ? fenced("sh", plan.wayBack.command) : "", text(plan.wayBack?.note ?? "")),
    ...section("Workloads that will move", textTable(WORKLOAD_COLUMNS, plan.workloads?.map(workloadCells) ?? [])),
    ...section("Pods that will move", textTable(["Node", "Pods"], pods)),
    ...section("Order", plays.join("\n\n")),
    ...section("Only on trouble", ...splitPlays(plan.onFailure ?? []).flatMap(playBlocks)),
  ];
}

/** Hosts whose steps are the same in every detail are shown together. */
function playBlocks(play: Group<PlanStep>): string[] {
  const byHost = groupsOf(play, ({ host }) => host);
  const variants = groupsOf(byHost, (steps) => JSON.stringify(steps.map((it) => [shapeOf(it), it.detail, it.diff])));
  const hostsOf = (alike: readonly Group<PlanStep>[]): string => text(alike.map(([{ host }]) => host).join(", "));
  return [
    ...(variants.length > 1 ? [`In this order: ${hostsOf(byHost)}.`] : []),
    ...variants.flatMap((alike) => [`On ${hostsOf(alike)}:`, alike[0].map(stepItem).join("\n")]),
  ];
}

function stepItem({ name, detail, hook, with: guest, when, once, diff, commands }: PlanStep, at: number): string {
  const remarks = [
    detail && !name.includes(detail) && text(detail),
    hook && `hook ${code(hook)}`,
    guest && code(`--with ${guest}`),
    when && `only if ${code(when)}`,
    once && "on one host of each batch",
  ].filter(Boolean);
  return item(
    `${at + 1}.`,
    text(name) + (remarks.length > 0 ? ` (${remarks.join("; ")})` : ""),
    ...(commands ? [fenced("sh", commands.join("\n"))] : []),
    ...(diff ? [fenced("diff", diff)] : []),
  );
}

/** A ticket is read from the top, so the blockers come first. */
function findings(all: readonly Finding[]): string[] {
  return SECTIONS.toReversed().flatMap(({ title, holds }) =>
    section(title, all.filter(holds).map(findingItem).join("\n\n")),
  );
}

function findingItem(finding: Finding): string {
  const { id, severity, subject, message, diff, fix, accepted, ifAccepted = "" } = finding;
  const blocks = [
    `${code(id)} ${text(subject)}: ${text(message)}`,
    diff && fenced("diff", diff),
    accepted ? `**Then:** ${text(ifAccepted)}` : fix && `${severity === "info" ? "" : "**Fix:** "}${text(fix)}`,
    isWaivable(finding) && `**With** ${code(acceptFlag(finding))}: ${text(ifAccepted)}`,
  ];
  return item("-", ...blocks.flatMap((block) => block || []));
}
