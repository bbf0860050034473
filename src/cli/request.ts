import { readPatchesDir } from "../drift/index.js";
import { selectHosts } from "../inventory/limit.js";
import type { Inventory } from "../inventory/types.js";
import type { PlanRequest } from "../plan/request.js";
import { upgrades } from "../plan/schedule.js";
import { parseTarget } from "../plan/version-path.js";
import type { Playbook } from "../playbook/types.js";
import { DAY, parseDuration } from "../util/duration.js";
import { InputError } from "../util/errors.js";
import type { PlanOptions } from "./options.js";

export function planRequestOf(playbook: Playbook, options: PlanOptions): PlanRequest {
  const { to, limit, accept, maxUnavailable, drainTimeout, soak, scaleUp, keepEdits, patches } = options;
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

/** A time of day means its next occurrence, in the local zone. */
export function parseDeadline(text: string, now: number): number {
  const timeOfDay = text.match(/^([01]?\d|2[0-3]):([0-5]\d)$/);
  if (timeOfDay) {
    const today = new Date(now).setHours(Number(timeOfDay[1]), Number(timeOfDay[2]), 0, 0);
    return today > now ? today : new Date(now + DAY).setHours(Number(timeOfDay[1]), Number(timeOfDay[2]), 0, 0);
  }
  const duration = /[a-z]$/.test(text) ? parseDuration(text) : undefined;
  if (duration !== undefined) return now + duration;
  const moment = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/.test(text) ? Date.parse(text) : Number.NaN;
  if (!Number.isNaN(moment)) return moment;
  throw new InputError(`--deadline ${text} is not a time`, {
    fix: "Give 04:30, 2026-12-26T04:30Z, or a duration such as 3h.",
  });
}
