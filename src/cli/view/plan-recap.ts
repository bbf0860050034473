import type { Finding } from "../../checks/types.js";
import type { Plan, VersionChange } from "../../plan/types.js";
import { listOf, plural } from "../../util/text.js";
import { groupsOf } from "./fold.js";
import { bold, dim, type Tone, toned, truncate, wrap } from "./line.js";
import { Page } from "./page.js";
import { verdictOf } from "./plan-facts.js";
import type { Style } from "./style.js";
import { titleOf, versionLabel } from "./words.js";

const LABEL_WIDTH = 10;
const MOST_LINES = 2;
const UNDRAINED: ReadonlySet<string> = new Set(["single-node", "drain-disabled"]);

function versionsOf({ nodes, addons }: Plan): string {
  const moves = [...nodes.flatMap(({ versions }) => versions), ...addons].filter(({ to }) => to);
  const nameOf = ({ component }: VersionChange): string => (component.startsWith("kube") ? "Kubernetes" : component);
  const labels = (alike: VersionChange[], end: "from" | "to"): string =>
    [...new Set(alike.map((change) => versionLabel(change[end])))].join(" or ");
  return groupsOf(moves, nameOf)
    .map((alike) => `${nameOf(alike[0])} ${labels(alike, "from")} → ${labels(alike, "to")}`)
    .join(", ");
}

function orderOf({ nodes, steps }: Plan): string {
  const changing = nodes.filter(({ changes }) => changes).map(({ host }) => host);
  const hosts = [...new Set([...changing, ...steps.map(({ host }) => host)])];
  return hosts.length > 12 ? `${hosts.slice(0, 6).join(", ")}, and ${hosts.length - 6} more` : hosts.join(", ");
}

function downtimeOf({ workloads = [], unavailable, findings }: Plan): string {
  const down = workloads.filter(({ downtime }) => downtime).map(({ workload }) => workload);
  const parts = [
    unavailable.some((sentence) => sentence.includes("the API is away")) && "the API",
    findings.some(({ id }) => UNDRAINED.has(id)) && "pods that are not drained",
    down.length > 0 && `${plural(down.length, "workload")}: ${listOf(down, 3)}`,
  ];
  return parts.filter(Boolean).join("; ");
}

function kindsOf(findings: readonly Finding[]): string {
  const kinds = groupsOf(findings, ({ id }) => id).map(
    ([{ id, subject }, ...others]) => `${id} (${others.length > 0 ? others.length + 1 : subject})`,
  );
  return listOf(kinds, 3);
}

/** What to know before saying yes, once the top of the plan has scrolled away. It fits 80x24 with the question. */
export function formatRecap(plan: Plan, style: Style): string {
  const page = new Page(style);
  const warnings = plan.findings.filter(({ severity }) => severity === "warning");
  const jobs = warnings.filter(({ id }) => id === "job-running").map(({ subject }) => subject);
  const downtime = downtimeOf(plan);
  const rows: [label: string, text: string, tone?: Tone][] = [
    ["Versions", versionsOf(plan)],
    ["Order", orderOf(plan)],
    [
      "Left out",
      listOf(
        plan.leftBehind.map(({ host }) => host),
        3,
      ),
    ],
    ["Downtime", downtime || "none foreseen", downtime ? "yellow" : undefined],
    ["Jobs", jobs.length > 0 ? `waits for ${listOf(jobs, 3)}` : ""],
    ["Accepted", kindsOf(warnings.filter(({ accepted }) => accepted)), "yellow"],
    ["Warnings", kindsOf(warnings.filter(({ id, accepted }) => !accepted && id !== "job-running"))],
    ["In all", verdictOf(plan).verdict],
  ];
  page.line(...truncate([bold(titleOf(plan)), dim(`  ${plan.cluster.endpoint ?? ""}`)], style.width));
  for (const [label, text, tone] of rows.filter(([, text]) => text)) {
    const lines = wrap(["  ", dim(label.padEnd(LABEL_WIDTH))], [toned(text, tone)], style.width);
    for (const [at, line] of lines.slice(0, MOST_LINES).entries()) {
      const isCut = at === MOST_LINES - 1 && lines.length > MOST_LINES;
      page.line(...truncate([...line, isCut ? " …" : ""], style.width));
    }
  }
  return page.toString();
}
