import type { Plan, PlanNode, VersionChange } from "../../plan/types.js";
import { findStep } from "../../steps/index.js";
import { listOf, plural } from "../../util/text.js";
import { groupsOf } from "./fold.js";
import { formatEstimate, formatMoment, namesOf, ROLE_NAMES, stoppedAt } from "./words.js";

/** What a plan says in the terminal and in Markdown alike. */

export function resumptionOf({ resumes, replaces }: Plan): string | undefined {
  const run = resumes ?? replaces;
  const what = resumes ? "Resumes the run" : "Takes the place of the upgrade";
  return run && `${what} that ${run.startedBy} began at ${formatMoment(run.startedAt)}. ${stoppedAt(run.stoppedAt)}`;
}

/** Nodes that are alike share a block. There is none unless some version changes. */
export function versionBlocks(
  { nodes, addons }: Plan,
  mostNames: number,
): { names: string; aside: string; changes: VersionChange[] }[] {
  const moves = ({ versions }: PlanNode): boolean => versions.some((change) => change.to !== undefined);
  if (addons.length === 0 && !nodes.some(moves)) return [];
  const blocks = groupsOf(nodes, (node) => JSON.stringify([node.role, node.versions])).map((group) => ({
    names: namesOf(
      group.map(({ host }) => host),
      "node",
      mostNames,
    ),
    aside: `${ROLE_NAMES[group[0].role]}${group.length > 1 ? "s" : ""}`,
    changes: group[0].versions,
  }));
  return addons.length > 0 ? [...blocks, { names: "Add-ons", aside: "", changes: addons }] : blocks;
}

export function verdictOf(plan: Plan): { mark?: "failed" | "done"; verdict: string; detail?: string } {
  const blockers = plan.findings.filter((finding) => finding.severity === "blocker");
  if (blockers.length > 0) {
    const kinds = listOf([...new Set(blockers.map((finding) => finding.id))], blockers.length);
    return { mark: "failed", verdict: `Blocked by ${plural(blockers.length, "finding")}`, detail: `: ${kinds}.` };
  }
  if (plan.steps.length === 0) return { mark: "done", verdict: "Nothing to do." };
  const changing = plan.nodes.filter((node) => node.changes).length;
  const drains = plan.steps.some(({ step }) => findStep(step)?.effect === "drains");
  const waitsForJobs = plan.findings.some(({ id }) => id === "job-running");
  const facts = [
    changing === 0
      ? "No node changes"
      : `${changing} of ${plural(plan.nodes.length, "node")} ${changing === 1 ? "changes" : "change"}`,
    ...(drains ? [`at most ${plan.maxUnavailable} out at a time`] : []),
    `${formatEstimate(plan.estimatedSeconds)}${waitsForJobs ? ", plus the wait for Jobs" : ""}`,
  ];
  return { verdict: facts.join(" · ") };
}
