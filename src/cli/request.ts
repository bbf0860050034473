import { selectHosts } from "../ansible/inventory/limit.js";
import type { Inventory } from "../ansible/inventory/types.js";
import { readPatchesDir } from "../app/patches-dir.js";
import type { Playbook } from "../plan/playbook/types.js";
import type { PlanRequest } from "../plan/request.js";
import { upgrades } from "../plan/schedule.js";
import { parseTarget } from "../survey/version-path.js";
import { InputError } from "../util/errors.js";
import type { PlanOptions } from "./options.js";

export function planRequestOf(playbook: Playbook, options: PlanOptions): PlanRequest {
  const { to, limit, accept, maxUnavailable, drainTimeout, soak, scaleUp, keepEdits, patches } = options;
  if (!upgrades(playbook) && (keepEdits || patches !== undefined)) {
    const flag = keepEdits ? "--keep-edits" : "--patches";
    throw new InputError(`The playbook ${playbook.name} upgrades nothing, so ${flag} has no meaning for it`, {
      fix: `Leave ${flag} out.`,
    });
  }
  return {
    playbook,
    to,
    limit,
    accept,
    flags: { maxUnavailable, drainTimeoutMs: drainTimeout, soakMs: soak, scaleUp },
    edits: { keepEdits: keepEdits === true, patches: patches === undefined ? undefined : readPatchesDir(patches) },
  };
}

/** Without `--to`, an upgrade's target is Kubespray's `kube_version`. */
export function withTarget(request: PlanRequest, inventory: Inventory): PlanRequest {
  if (request.to !== undefined || !upgrades(request.playbook)) return request;
  const play = request.playbook.plays.find(({ vars }) => "kube_version" in vars);
  if (play) {
    throw new InputError(`${play.source}: kube_version holds for the whole run, so a play cannot set it`, {
      fix: "Choose the version with --to.",
    });
  }
  return { ...request, to: inventoryTarget(inventory, request.limit) };
}

function inventoryTarget(inventory: Inventory, limit: string | undefined): string | undefined {
  const origins = new Map<string, string>();
  for (const { vars } of selectHosts(inventory, limit)) {
    const written = vars.text("kube_version");
    if (!written) continue;
    const origin = vars.origin("kube_version") ?? "inventory";
    origins.set(parseTarget(written, `${origin}: kube_version `), origin);
  }
  if (origins.size <= 1) return [...origins.keys()][0];
  throw new InputError("The hosts differ in kube_version", {
    details: [...origins].map(([version, origin]) => `${origin}: ${version}`),
    fix: "Give them all the same, or choose the version with --to.",
  });
}
