import type { Inventory } from "../../ansible/inventory/types.js";
import { maskText } from "../../util/mask.js";
import type { Prepared } from "../prepare.js";
import { guestPlays, type PlanRequest } from "../request.js";
import { hostPlaysOf } from "../schedule-types.js";
import type { Plan } from "../types.js";
import { diffDigests, editDigests, hostDigests, variableDigests } from "./changes.js";
import { copyCluster } from "./copy.js";
import type { ClusterCopy } from "./copy-schema.js";
import type { Choices } from "./schema.js";

export interface SavedPlan {
  plan: Plan;
  choices: Choices;
  /** Absent if the API was down. */
  copy?: ClusterCopy;
}

/** A file travels further than a terminal's output, so it has no diffs, and of the user's own tasks only their names as written. */
function withoutContents({ plan, schedule }: Prepared, secrets: readonly string[]): Plan {
  const tasks = schedule.flatMap(hostPlaysOf).flatMap((hostPlay) => hostPlay.tasks.filter(({ pending }) => pending));
  return {
    ...plan,
    findings: plan.findings.map((finding) => ({ ...finding, diff: undefined })),
    steps: plan.steps.map((step, at) => {
      if (!step.hook && !step.with) return { ...step, diff: undefined };
      const { host, play, version, hook, with: guest, estimatedSeconds } = step;
      const name = maskText(tasks[at]?.task.name ?? "", secrets);
      // How a step leaves its node is part of what was reviewed.
      const detail = tasks[at]?.step.nodeAfter && step.detail;
      return {
        host,
        step: step.step,
        name,
        play,
        version,
        hook,
        detail,
        ...(guest && { with: guest, estimatedSeconds }),
      };
    }),
  };
}

export function savedPlanOf(
  prepared: Prepared,
  inventory: Inventory,
  request: PlanRequest,
  sources: Pick<Choices, "inventory" | "patches" | "with">,
): SavedPlan {
  const { to = "", limit, accept = [], flags, edits } = request;
  const { plan } = prepared;
  return {
    plan: withoutContents(prepared, inventory.secrets()),
    choices: {
      to: plan.path.at(-1) ?? to,
      limit,
      accept: [...accept],
      ...flags,
      keepEdits: edits?.keepEdits ?? false,
      skipsMinors: true,
      ...sources,
      digests: {
        edits: editDigests(plan),
        diffs: diffDigests(plan),
        hosts: hostDigests(plan, inventory, flags),
        variables: variableDigests(plan, inventory, guestPlays(request)),
      },
    },
    copy: copyCluster(prepared, inventory),
  };
}
