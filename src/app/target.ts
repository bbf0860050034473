import { selectHosts } from "../ansible/inventory/limit.js";
import type { Inventory } from "../ansible/inventory/types.js";
import { goesForward } from "../plan/playbook/traits.js";
import type { PlanRequest } from "../plan/request.js";
import { parseTarget } from "../survey/version-path.js";
import { InputError } from "../util/errors.js";

/** Without `--to`, an upgrade's target is Kubespray's `kube_version`. */
export function withTarget(request: PlanRequest, inventory: Inventory): PlanRequest {
  if (request.to !== undefined || !goesForward(request.playbook)) return request;
  const play = request.playbook.plays.find(({ vars }) => "kube_version" in vars);
  if (play) {
    throw new InputError(`${play.source}: kube_version holds for the whole run, so a play cannot set it`, {
      fix: "Choose the version with --to.",
    });
  }
  const origins = new Map<string, string>();
  for (const { vars } of selectHosts(inventory, request.limit)) {
    const written = vars.text("kube_version");
    if (!written) continue;
    const origin = vars.origin("kube_version") ?? "inventory";
    origins.set(parseTarget(written, `${origin}: kube_version `), origin);
  }
  if (origins.size <= 1) return { ...request, to: [...origins.keys()][0] };
  throw new InputError("The hosts differ in kube_version", {
    details: [...origins].map(([version, origin]) => `${origin}: ${version}`),
    fix: "Give them all the same, or choose the version with --to.",
  });
}
