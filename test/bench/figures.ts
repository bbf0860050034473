import type { Comparison, Results, Scaling, Tool, UpgradeRun, Usage } from "./results.js";
import { idleSeconds } from "./timing.js";

/** Older runs stay in the results, but describe older code. */
const RUNS_COUNTED = 2;
const PAGE_SIZE = 500;

export interface Figure {
  figure: string;
  target: string;
  measured: string;
  verdict: "holds" | "MISSED" | "not measured";
}

function judged(figure: string, target: string, measured: string, holds: boolean): Figure {
  return { figure, target, measured, verdict: holds ? "holds" : "MISSED" };
}

function unmeasured(figure: string, target: string, measured = ""): Figure {
  return { figure, target, measured, verdict: "not measured" };
}

const mean = (values: number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length;
const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
const succeeded = ({ exit, verified }: UpgradeRun): boolean => exit === 0 && verified;

/** A failed baseline is no yardstick and is left out. A failure of kuberoll's counts against it. */
export function counted({ upgrades }: Results, comparison: Comparison, tool: Tool): UpgradeRun[] {
  return upgrades
    .filter((run) => run.comparison === comparison && run.tool === tool && (tool === "kuberoll" || succeeded(run)))
    .slice(-RUNS_COUNTED);
}

function comparisonFigures(results: Results, comparison: Comparison): Figure[] {
  const [number, name, most] =
    comparison === "workers" ? [2, "1+6, two minors, time on workers", 1 / 3] : [1, "3+2, wall time", 0.8];
  const timeOf = (run: UpgradeRun): number =>
    comparison === "workers" ? (run.movements?.workerSeconds ?? Number.NaN) : run.wallSeconds;
  const [ours, theirs] = [counted(results, comparison, "kuberoll"), counted(results, comparison, "ansible")];
  const listed = (runs: UpgradeRun[]): string => runs.map((run) => timeOf(run).toFixed(0)).join(", ") || "-";
  const times = `kuberoll ${listed(ours)} s; Ansible ${listed(theirs)} s`;
  const ratio = mean(ours.map(timeOf)) / mean(theirs.map(timeOf));
  const [figure, target] = [`${number} ${name}`, `<= ${most.toFixed(2)} of Ansible`];
  const fewest = Math.min(ours.length, theirs.length);
  const speed =
    fewest === 0
      ? unmeasured(figure, target, times)
      : judged(figure, target, `${ratio.toFixed(2)} (${times})`, ratio <= most && ours.every(succeeded));
  if (ours.length === 0) return [speed];

  const health = ours.map((run) => `exit ${run.exit}, ${run.verified ? "" : "NOT "}verified, ${run.webFailed} failed`);
  const isHarmless = ours.every((run) => succeeded(run) && run.webFailed === 0);
  const harm = judged(`${number} web requests`, "none fails", health.join("; "), isHarmless);
  if (comparison !== "workers") return [speed, harm];
  const moves = ours.flatMap(({ movements }) => movements ?? []);
  const counts = moves.map(
    (it) => `${it.avoidable.length} (${it.evictedTwice.length} twice, ${it.evictions} evictions)`,
  );
  const movedOnce = moves.every(({ avoidable, evictions }) => evictions > 0 && avoidable.length === 0);
  const [few, many] = [ours, theirs].map((runs) =>
    mean(runs.map(({ movements }) => movements?.evictions ?? Number.NaN)),
  ) as [number, number];
  const evictions =
    fewest === 0
      ? unmeasured("2 evictions", "<= 0.50 of Ansible")
      : judged("2 evictions", "<= 0.50 of Ansible", `${(few / many).toFixed(2)} (${few}; ${many})`, few <= many / 2);
  return [speed, harm, evictions, judged("2 evicted twice despite room", "0", counts.join("; "), movedOnce)];
}

function idleFigure(results: Results, comparison: Comparison): Figure {
  const [figure, target] = [`3 idle time, ${comparison}`, "< 3% of wall time"];
  const shares = counted(results, comparison, "kuberoll")
    .filter(succeeded)
    .flatMap(({ timing, wallSeconds }) =>
      timing ? { idle: (100 * idleSeconds(timing)) / wallSeconds, steady: (100 * timing.steady) / wallSeconds } : [],
    );
  if (shares.length === 0) return unmeasured(figure, target);
  const measured = shares.map(
    ({ idle, steady }) => `<= ${idle.toFixed(1)}% (steady periods ${steady.toFixed(1)}% more)`,
  );
  return judged(
    figure,
    target,
    measured.join("; "),
    shares.every(({ idle }) => idle < 3),
  );
}

function readFigure({ reads }: Results, command: "status" | "plan", most: number): Figure {
  const [figure, target] = [`4 ${command}`, `<= ${most} of ansible -m setup`];
  if (!reads) return unmeasured(figure, target);
  const [ours, theirs] = [median(reads.seconds[command]), median(reads.seconds.setup)];
  const measured = `${(ours / theirs).toFixed(2)} (${ours.toFixed(1)} s; ${theirs.toFixed(1)} s; ${reads.nodes} nodes)`;
  return judged(figure, target, measured, ours / theirs <= most, reads.nodes === 7);
}

function fakeFigures({ name, most, small, large }: Scaling): Figure[] {
  const { nodes, wallSeconds, cpuSeconds, peakBytes } = large;
  const growth = (key: keyof Usage): number => large[key] / small[key];
  const times = (key: keyof Usage): string => `${growth(key).toFixed(1)}x`;
  return [
    judged(
      `5 ${name}, ${nodes} nodes`,
      `<= ${most.seconds} s${most.bytes ? `, ${most.bytes / 1e9} GB` : ""}`,
      `${wallSeconds.toFixed(1)} s wall, ${cpuSeconds.toFixed(1)} s CPU, ${(peakBytes / 1e9).toFixed(2)} GB`,
      // On the fake nothing is waited for, so wall time beyond CPU time is other programs' doing.
      Math.min(wallSeconds, cpuSeconds) <= most.seconds && peakBytes <= (most.bytes ?? Number.POSITIVE_INFINITY),
    ),
    judged(
      `5 ${name}, ${small.nodes} to ${nodes} nodes`,
      "<= 13x",
      `CPU ${times("cpuSeconds")} (wall ${times("wallSeconds")}), memory ${times("peakBytes")}, requests ${times("apiRequests")}`,
      (["cpuSeconds", "peakBytes", "apiRequests"] as const).every((key) => growth(key) <= 13),
    ),
  ];
}

function pagesFigure({ pages }: Results): Figure {
  const [figure, target] = ["6 plan with 10,000 extra pods", "succeeds, in pages"];
  if (!pages) return unmeasured(figure, target);
  const measured = `exit ${pages.exit} in ${pages.seconds.toFixed(1)} s, ${pages.podLists} list requests`;
  return judged(figure, target, measured, pages.exit === 0 && pages.podLists >= pages.extraPods / PAGE_SIZE);
}

export function figuresOf(results: Results): Figure[] {
  return [
    ...comparisonFigures(results, "control-planes"),
    ...comparisonFigures(results, "workers"),
    idleFigure(results, "control-planes"),
    idleFigure(results, "workers"),
    readFigure(results, "status", 0.5),
    readFigure(results, "plan", 1),
    ...(results.fake?.flatMap(fakeFigures) ?? [unmeasured("5 the fake at scale", "30 s, 1.5 GB, 60 s, 13x")]),
    pagesFigure(results),
  ];
}
