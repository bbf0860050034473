import type { Availability } from "../../app/rehearse/availability.js";
import type { Finding } from "../../checks/types.js";
import type { Plan } from "../../plan/types.js";
import type { WayBack } from "../../plan/way-back.js";
import type { RunEvent, RunSummary } from "../../run/events.js";
import type { Backup } from "../../steps/context.js";
import { formatBytes, listOf, plural } from "../../util/text.js";
import { actionWords, originFacts } from "./audit.js";
import { foldAlike, groupsOf } from "./fold.js";
import { folded, type Html, html, htmlTable, section } from "./html.js";
import { WORKLOAD_COLUMNS, workloadCells } from "./plan-workloads.js";
import { REPORT_STYLE } from "./report-style.js";
import { timelineSection } from "./report-timeline.js";
import { countMoves, nodeCells, nodeTone } from "./summary.js";
import {
  describeLeftBehind,
  formatMoment,
  formatSeconds,
  MOST_NAMES,
  namesOf,
  OUTCOME_NAMES,
  timeOfDay,
  titleOf,
} from "./words.js";

export interface ReportOptions {
  rehearsal?: { availability: readonly Availability[] };
}

type EventOf<Type extends RunEvent["type"]> = Extract<RunEvent, { type: Type }>;

const MOST_ROWS = 25;
const CLASSES = { red: "bad", yellow: "warn", green: "good" };

/** One HTML file that needs no network and no script. The events of a run that never finished make a report too. */
export function renderReport(events: readonly RunEvent[], { rehearsal }: ReportOptions = {}): string {
  const all = <Type extends RunEvent["type"]>(type: Type): EventOf<Type>[] =>
    events.filter((event): event is EventOf<Type> => event.type === type);
  const [started] = all("run-started");
  const summary = all("run-finished").at(-1)?.summary;
  const plan = started?.plan;
  const title = `${rehearsal ? "Rehearsal: " : ""}${plan ? titleOf(plan) : "Run"}`;
  const outcome = summary ? OUTCOME_NAMES[summary.outcome] : "Unfinished";
  const tone = summary?.outcome === "done" ? "good" : summary?.outcome === "failed" ? "bad" : "warn";
  const facts = started ? [plan?.cluster.endpoint, `began ${formatMoment(started.time)}`, `run ${started.run}`] : [];
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}: ${outcome} · kuberoll</title><style>${REPORT_STYLE}</style></head>
<body><main><header><h1>${title} <span class="badge ${tone}">${outcome}</span></h1>
<p class="soft">${facts.filter(Boolean).join(" · ")}</p>
${rehearsal && html`<p class="warn">This ran on a fake copy of the cluster. Nothing real was changed, and the times are simulated.</p>`}
${summary && figures(summary, plan)}</header>
${summary && ending(summary)}
${summary && putOff(summary)}
${!rehearsal && origin(started)}
${timelineSection(events, plan?.nodes.map((node) => node.host) ?? [])}
${rehearsal && availability(rehearsal.availability)}
${summary && nodes(summary)}
${tableSection("Workloads, as the plan foresaw them", WORKLOAD_COLUMNS, plan?.workloads?.map(workloadCells) ?? [])}
${podsMoved(all("pod-evicted"))}
${findings(plan?.findings ?? [])}
${backups(summary?.backups ?? all("backup"))}
${!rehearsal && summary?.wayBack && wayBack(summary.wayBack)}
${actions(all("action"))}
${notices(all("notice"))}
<footer>Written by kuberoll. Times are UTC.</footer></main></body></html>
`.markup;
}

function figures(summary: RunSummary, plan: Plan | undefined): Html {
  const { upgraded, rolledBack } = countMoves(summary.nodes);
  const isKnown = summary.nodes.some((node) => node.ready !== undefined);
  const of = (count: number): string => `${count} of ${summary.nodes.length}`;
  const figure = (name: string, value: string | number): Html => html`<div><dt>${name}</dt><dd>${value}</dd></div>`;
  return html`<dl class="figures">${[
    figure("Took", formatSeconds(summary.seconds)),
    (upgraded > 0 || (!!plan?.path.length && !plan.goesBack)) && figure("Nodes upgraded", of(upgraded)),
    rolledBack > 0 && figure("Nodes rolled back", of(rolledBack)),
    figure("Nodes Ready at the end", isKnown ? of(summary.nodes.filter((node) => node.ready).length) : "unknown"),
    figure("Pods moved", summary.podsMoved),
    figure("Findings accepted", plan?.findings.filter((finding) => finding.accepted).length ?? 0),
  ]}</dl>`;
}

function ending({ failure, notes }: RunSummary): Html | false {
  const paragraphs = (texts: readonly string[]): Html[] => texts.map((text) => html`<p>${text}</p>`);
  if (!failure) return notes.length > 0 && section("Notes", paragraphs(notes));
  const where = [failure.host && `Host ${failure.host}`, failure.step && `step ${failure.step}`].filter(Boolean);
  return html`<section class="failure"><h2 class="bad">${failure.message}</h2>
${where.length > 0 && html`<p class="soft">${where.join(", ")}</p>`}${paragraphs(failure.details)}
${failure.logs.map(({ title, lines }) => html`<h3>${title}</h3><pre>${lines.join("\n")}</pre>`)}
${paragraphs(notes)}${failure.fix && html`<p><strong>${failure.fix}</strong></p>`}</section>`;
}

function putOff(summary: RunSummary): Html | false {
  const rows = (summary.putOff ?? []).map(({ host, message, details, fix }) => [
    host,
    details.join(" ") || message,
    fix,
  ]);
  return tableSection("Put off", ["Node", "What holds it", "Ways out"], rows);
}

/** The first rows at once, and the rest on a click. There is no section without rows. */
function tableSection(title: string, head: readonly string[], rows: Parameters<typeof htmlTable>[1]): Html | false {
  const rest = rows.slice(MOST_ROWS);
  const more = rest.length > 0 && folded(`${rest.length} more`, htmlTable(head, rest));
  return rows.length > 0 && section(title, htmlTable(head, rows.slice(0, MOST_ROWS)), more);
}

function names<T>(items: readonly T[], noun: string, nameOf: (item: T) => string): Html | string {
  const all = items.map(nameOf);
  return all.length <= 6 ? listOf(all, 6) : folded(plural(all.length, noun), all.join(", "));
}

function availability(workloads: readonly Availability[]): Html | false {
  const readyShare = ({ lowest, replicas }: Availability): number => (replicas > 0 ? lowest / replicas : 1);
  const rows = workloads
    .toSorted((a, b) => readyShare(a) - readyShare(b))
    .map((each) => {
      const share = readyShare(each);
      const [tone, verdict] =
        share === 0 ? ["bad", "Goes down"] : share < 1 ? ["", "Stays up"] : ["good", "Never short"];
      return [each.workload, each.replicas, each.lowest, html`<span class="${tone}">${verdict}</span>`];
    });
  return tableSection("Availability", ["Workload", "Replicas", "Fewest ready", ""], rows);
}

function nodes({ nodes: outcomes, leftBehind }: RunSummary): Html | false {
  const rows = foldAlike(outcomes, nodeCells).map((group) => {
    const cells = nodeCells(group[0]);
    const state = html`<span class="${CLASSES[nodeTone(group[0])]}">${cells.pop()}</span>`;
    return [names(group, "node", ({ host }) => host), ...cells, state];
  });
  const behind = describeLeftBehind(leftBehind).map((line) => html`<p class="warn">${line}</p>`);
  const table = htmlTable(["Node", "Role", "Kubelet, before and after", "API server", "State"], rows);
  return rows.length > 0 && section("Nodes", table, behind.length > 0 && html`<h3>Left behind</h3>${behind}`);
}

function podsMoved(evictions: readonly EventOf<"pod-evicted">[]): Html | false {
  const moveOf = ({ pod, host }: EventOf<"pod-evicted">): string => `${pod.slice(pod.indexOf("/") + 1)} from ${host}`;
  const rows = groupsOf(evictions, ({ workload, pod }) => workload ?? pod)
    .sort((a, b) => b.length - a.length)
    .map((group) => [group[0].workload ?? "No controller", group.length, names(group, "pod", moveOf)]);
  return tableSection("Pods moved", ["Workload", "Evictions", "Pods"], rows);
}

function findings(all: readonly Finding[]): (Html | false)[] {
  const row = ({ id, subject, message }: Finding): (Html | string)[] => [html`<code>${id}</code>`, subject, message];
  const accepted = all.filter((finding) => finding.accepted).map((finding) => [...row(finding), finding.ifAccepted]);
  const warnings = all.filter(({ accepted, severity }) => !accepted && severity === "warning").map(row);
  return [
    tableSection("Findings accepted", ["Finding", "Subject", "What was found", "Consequence"], accepted),
    tableSection("Warnings in the plan", ["Finding", "Subject", "What was found"], warnings),
  ];
}

function backups(all: readonly Backup[]): Html | false {
  const rows = all.map(({ kind, host, path, bytes, sha256, restoreCommand }) => [
    kind === "etcd" ? "etcd snapshot" : "Configuration",
    host,
    html`<span class="whole">${formatBytes(bytes)}</span>`,
    html`<code>${path}</code><br><code class="soft">sha256:${sha256}</code>${restoreCommand !== undefined && html`<br>To restore: <code>${restoreCommand}</code>`}`,
  ]);
  return tableSection("Backups", ["What", "From", "Size", "File on the admin host"], rows);
}

function origin(started: EventOf<"run-started"> | undefined): Html | false {
  const facts = originFacts(started?.origin).map(
    ([name, text]) => html`<dt>${name}</dt><dd>${name === "Command" ? html`<code>${text}</code>` : text}</dd>`,
  );
  return facts.length > 0 && section("Who and why", html`<dl class="facts">${facts}</dl>`);
}

/** Hosts that share an entry had the same done, each at its own time, which the log has. */
function actions(all: readonly EventOf<"action">[]): Html | false {
  const hosts = groupsOf(all, ({ host }) => host);
  const alike = foldAlike(hosts, (own) => own.map((action) => [action.name, actionWords(action), action.commands]));
  const entries = alike.map((group) => {
    const rows = group[0].map((action) => [
      group.length === 1 && html`<span class="whole">${timeOfDay(action.time)}</span>`,
      action.name ?? "Repair what an earlier attempt left",
      html`${actionWords(action)}${action.commands && html`<pre>${action.commands.join("\n")}</pre>`}`,
    ]);
    const where = group.map(([{ host }]) => host);
    return folded(
      `${namesOf(where, "host")}: ${plural(rows.length, "action")}`,
      where.length > MOST_NAMES && html`<p class="soft">${where.join(", ")}</p>`,
      htmlTable([group.length === 1 ? "Time" : "", "Task", "What was run"], rows),
    );
  });
  return entries.length > 0 && section("What was run on each host", entries);
}

function wayBack({ command, note }: WayBack): Html {
  return section("The way back", html`<pre>${command}</pre>`, note && html`<p>${note}</p>`);
}

function notices(all: readonly EventOf<"notice">[]): Html | false {
  const rows = all.map(({ time, host, level, message }) => [
    timeOfDay(time),
    host,
    html`<span class="${level === "warning" && "warn"}">${message}</span>`,
  ]);
  return tableSection("Notices", ["Time", "Host", "Notice"], rows);
}
