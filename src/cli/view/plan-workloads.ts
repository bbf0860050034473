import type { WorkloadMove } from "../../plan/types.js";
import { listOf, plural } from "../../util/text.js";
import { groupsOf } from "./fold.js";
import { dim, type Span, table, yellow } from "./line.js";
import type { Page } from "./page.js";

const MOST_ROWS = 10;

export const WORKLOAD_COLUMNS = ["Workload", "Kind", "Pods moved", "Fewest ready", "Downtime"];

export function workloadCells({ workload, kind, podsMoved, fewestReady, ready, downtime }: WorkloadMove): string[] {
  return [workload, kind, String(podsMoved), `${fewestReady} of ${ready}`, downtime ?? "none"];
}

/** A long table is folded, but every workload that has downtime is named below it, with the reason. */
export function addWorkloads(page: Page, workloads: readonly WorkloadMove[]): void {
  if (workloads.length === 0) return;
  const down = workloads.filter(({ downtime }) => downtime);
  const all = [...down, ...workloads.filter(({ downtime }) => !downtime)];
  const shown = all.slice(0, page.most(MOST_ROWS));
  const rows = shown.map((move): Span[] => {
    const [name = "", kind = "", moved = "", fewest = ""] = workloadCells(move);
    return [name, dim(kind), moved, move.downtime ? yellow(fewest) : fewest];
  });
  page.heading("Workloads that will move", `${all.length}, ${down.length || "none"} with downtime`);
  const head = WORKLOAD_COLUMNS.slice(0, -1).map((title) => dim(title.toUpperCase()));
  for (const row of table([head, ...rows], page.verbose ? undefined : page.style.width - 2)) page.line("  ", ...row);
  if (shown.length < all.length) page.more(2, plural(all.length - shown.length, "more workload"));
  for (const alike of groupsOf(down, ({ downtime }) => downtime)) {
    const names = listOf(
      alike.map(({ workload }) => workload),
      alike.length,
    );
    page.wrapped(["  ", yellow("Down ")], `${names}: `, dim(alike[0].downtime ?? ""));
  }
}
