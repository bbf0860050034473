import type { RunEvent, StepOutcome } from "../../run/events.js";
import { findStep } from "../../steps/index.js";
import type { Step } from "../../steps/step.js";
import { formatDuration, MINUTE, SECOND } from "../../util/duration.js";
import { groupsOf } from "./fold.js";
import { folded, type Html, html, htmlTable, section } from "./html.js";
import { timeOfDay, versionLabel } from "./words.js";

type Phase = NonNullable<Step["phase"]> | "task" | "failed" | "unfinished";

const PHASES: Record<Phase, string> = {
  prepare: "Staging",
  backup: "Backup",
  kubeadm: "kubeadm",
  eviction: "Drain",
  kubelet: "Kubelet",
  health: "Health gates",
  task: "Hooks and tasks",
  failed: "Failed",
  unfinished: "Unfinished",
};
const DENSE_FROM_HOSTS = 40;
const MOST_LISTED_STEPS = 1000;
const MOST_TICKS = 8;

interface Bar {
  host: string;
  step?: Step;
  name: string;
  version?: string;
  start: number;
  end: number;
  outcome?: StepOutcome;
}

/** When each step ran on each host, and where the time went. */
export function timelineSection(events: readonly RunEvent[], hostOrder: readonly string[]): Html | undefined {
  const start = Date.parse((events.find((event) => event.type === "run-started") ?? events[0])?.time ?? "");
  const end = Date.parse(events.at(-1)?.time ?? "");
  const bars = barsOf(events, end).filter((bar) => bar.outcome !== "skipped");
  if (bars.length === 0) return undefined;
  const span = Math.max(1, end - start);
  const percent = (ms: number): string => `${((ms / span) * 100).toFixed(2)}%`;
  const place = (from: number, to: number): string => `left:${percent(from - start)};width:${percent(to - from)}`;
  const position = new Map(hostOrder.map((host, at) => [host, at]));
  const lanes = groupsOf(bars, (bar) => bar.host).sort(
    ([a], [b]) => (position.get(a.host) ?? -1) - (position.get(b.host) ?? -1),
  );
  const isDense = lanes.length >= DENSE_FROM_HOSTS;
  const rows = lanes.map((lane) => {
    const drawn = isDense ? lane.filter((bar) => bar.end - bar.start >= SECOND || !isFine(bar)) : lane;
    const steps = drawn.map(
      (bar) => html`<i class="${phaseOf(bar)}" style="${place(bar.start, bar.end)}" title="${tooltip(bar)}"></i>`,
    );
    const cordons = cordonsOf(lane).map(([from, to]) => html`<u style="${place(from, to)}"></u>`);
    return html`<div class="lane"><span>${lane[0].host}</span><div class="track">${steps}${cordons}</div></div>\n`;
  });
  const ticks = ticksOf(span).map((ms) => html`<b style="left:${percent(ms)}">${formatDuration(ms)}</b>`);
  const used = new Set<string>(bars.map(phaseOf));
  const legend = Object.entries(PHASES).map(
    ([phase, label]) => used.has(phase) && html`<span>${key(phase)}${label}</span>`,
  );
  const hasCordons = !isDense && bars.some((bar) => bar.step?.effect === "cordons");
  const names = Math.min(30, lanes.reduce((most, [bar]) => Math.max(most, bar.host.length), 0) + 2);
  const timeline = html`<div class="lanes${isDense && " dense"}" style="--names:${names}ch">
<div class="lane axis"><span></span><div class="track">${ticks}</div></div>${rows}</div>
<div class="legend">${legend}${hasCordons && html`<span>${key("cordoned")}Cordoned</span>`}</div>`;
  return section("Timeline", timeline, folded("Where the time went", totals(bars)), everyStep(bars));
}

function barsOf(events: readonly RunEvent[], end: number): Bar[] {
  const bars: Bar[] = [];
  const open = new Map<string, Bar>();
  for (const event of events) {
    if (event.type === "step-started") {
      const { host, step, name, version } = event;
      const bar = { host, step: findStep(step), name, version, start: Date.parse(event.time), end };
      bars.push(bar);
      open.set(host, bar);
    } else if (event.type === "step-finished")
      Object.assign(open.get(event.host) ?? {}, { end: Date.parse(event.time), outcome: event.outcome });
  }
  return bars;
}

/** A cordon with no uncordon step after it is drawn to the host's last step. The table of nodes says how it was left. */
function cordonsOf(lane: readonly Bar[]): [number, number][] {
  return lane.flatMap((bar, at): [number, number][] => {
    if (bar.step?.effect !== "cordons" || !isFine(bar)) return [];
    const last = lane.slice(at).find(({ step }) => step?.effect === "uncordons") ?? lane.at(-1) ?? bar;
    return [[bar.start, last.end]];
  });
}

function isFine({ outcome }: Bar): boolean {
  return outcome === "ok" || outcome === "changed";
}

function phaseOf({ step, outcome }: Bar): Phase {
  if (outcome === "failed") return "failed";
  return outcome ? (step?.phase ?? "task") : "unfinished";
}

function key(phase: string): Html {
  return html`<span class="key ${phase}"></span>`;
}

function tooltip({ name, version, start, end, outcome }: Bar): string {
  const pass = version ? ` (${versionLabel(version)})` : "";
  return `${name}${pass}: ${outcome ?? "unfinished"}, ${formatDuration(end - start)}`;
}

function ticksOf(span: number): number[] {
  const steps = [1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]).sort((a, b) => a - b);
  const hours = Math.ceil(span / MOST_TICKS / (60 * MINUTE)) * 60 * MINUTE;
  const step = steps.find((each) => span / each <= MOST_TICKS) ?? hours;
  return Array.from({ length: Math.ceil((span * 0.95) / step) }, (_, at) => at * step);
}

function totals(bars: readonly Bar[]): Html {
  const rows = groupsOf(bars, (bar) => bar.name)
    .map((group) => ({
      group,
      total: group.reduce((sum, bar) => sum + bar.end - bar.start, 0),
      slowest: group.reduce((most, bar) => (bar.end - bar.start > most.end - most.start ? bar : most)),
    }))
    .sort((a, b) => b.total - a.total)
    .map(({ group, total, slowest }) => [
      html`${key(slowest.step?.phase ?? "task")}${slowest.name}`,
      group.length,
      formatDuration(total),
      `${formatDuration(slowest.end - slowest.start)} on ${slowest.host}`,
    ]);
  return htmlTable(["Step", "Times", "In all", "Slowest"], rows);
}

function everyStep(bars: readonly Bar[]): Html | undefined {
  if (bars.length > MOST_LISTED_STEPS) return undefined;
  const rows = bars.map((bar) => [
    timeOfDay(bar.start),
    bar.host,
    html`${key(phaseOf(bar))}${bar.name}`,
    bar.outcome ?? "unfinished",
    formatDuration(bar.end - bar.start),
  ]);
  return folded("Every step", htmlTable(["Began (UTC)", "Host", "Step", "Outcome", "Took"], rows));
}
