import { counted, figuresOf } from "./figures.js";
import type { Results, UpgradeRun } from "./results.js";

function table(rows: string[][]): string {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(width(column)))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

function whereTimeWent({ comparison, wallSeconds, directory, timing }: UpgradeRun): string[] {
  if (!timing) return [];
  const parts: [string, number][] = [
    ["before the first step: survey, plan and lock", timing.beforeSteps],
    ...Object.entries(timing.steps),
    ["after the last step: final check, tidying and report", timing.afterSteps],
    ["idle, at most: waits that noticed late", timing.idle.lateWaits],
    ["idle, at most: between steps", timing.idle.betweenSteps],
    ["idle, at most: journal writes", timing.idle.journal],
    ["steady periods, within their steps", timing.steady],
  ];
  const rows = table(parts.map(([what, seconds]) => [seconds.toFixed(1).padStart(8), what]));
  return [`${comparison}: ${wallSeconds} s, by step and added up over hosts (${directory})\n${rows}`];
}

export function formatReport(results: Results): string {
  const figures = figuresOf(results).map(({ figure, target, measured, verdict }) => [
    figure,
    target,
    measured,
    verdict,
  ]);
  const runs = [...counted(results, "control-planes", "kuberoll"), ...counted(results, "workers", "kuberoll")];
  const failures = results.upgrades
    .filter(({ exit, verified }) => exit !== 0 || !verified)
    .map(
      ({ tool, exit, directory }) =>
        `${tool} ${exit === 0 ? "failed verification" : `exited with ${exit}`}: ${directory}`,
    );
  return [...runs.flatMap(whereTimeWent), ...failures, table([["FIGURE", "TARGET", "MEASURED", ""], ...figures])].join(
    "\n\n",
  );
}
