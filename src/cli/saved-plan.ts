import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Inventory } from "../ansible/inventory/types.js";
import type { Prepared } from "../plan/prepare.js";
import type { PlanRequest } from "../plan/request.js";
import { changesSince, digestOf } from "../plan/saved/changes.js";
import { readSavedPlan, type SavedPlan, savedPlanOf, writeSavedPlan } from "../plan/saved/saved-plan.js";
import type { Plan } from "../plan/types.js";
import { DowngradeError } from "../survey/version-path.js";
import { BlockedError, InputError } from "../util/errors.js";
import type { PlanOptions, RunOptions } from "./options.js";

const ALTERS_THE_PLAN = {
  to: "--to",
  limit: "--limit",
  accept: "--accept",
  maxUnavailable: "--max-unavailable",
  drainTimeout: "--drain-timeout",
  soak: "--soak",
  scaleUp: "--scale-up",
  keepEdits: "--keep-edits",
  patches: "--patches",
} as const;
const MOST_CHANGES = 20;

export function savePlan(
  path: string,
  prepared: Prepared,
  inventory: Inventory,
  request: PlanRequest,
  options: PlanOptions,
): void {
  const sources = {
    // Sources such as kind:NAME are not paths.
    inventory: (options.inventory ?? []).map((source) => (existsSync(source) ? resolve(source) : source)),
    patches:
      options.patches === undefined
        ? undefined
        : { path: resolve(options.patches), digest: digestOf(request.edits?.patches) },
  };
  writeSavedPlan(path, savedPlanOf(prepared, inventory, request, sources));
}

export function openSavedPlan(path: string, options: PlanOptions): SavedPlan {
  const given = Object.entries(ALTERS_THE_PLAN).filter(([name]) => options[name as keyof PlanOptions] !== undefined);
  if (given.length === 0) return readSavedPlan(path);
  throw new InputError(
    `${given.map(([, flag]) => flag).join(", ")} cannot be given with --plan, which runs just what was saved`,
    {
      fix: "Leave it out, or save a new plan with it.",
    },
  );
}

/** A saved plan, as the command line that made it and a check on what that now comes to. */
export class FollowedPlan {
  readonly options: RunOptions;
  private readonly saved: SavedPlan;

  constructor(
    private readonly path: string,
    given: RunOptions,
  ) {
    this.saved = openSavedPlan(path, given);
    const { to, limit, accept, maxUnavailable, drainTimeoutMs, soakMs, scaleUp, keepEdits, patches, inventory } =
      this.saved.choices;
    this.options = {
      ...given,
      ...{ to, limit, accept, maxUnavailable, scaleUp, keepEdits },
      drainTimeout: drainTimeoutMs,
      soak: soakMs,
      patches: patches?.path,
      inventory: given.inventory ?? inventory,
    };
  }

  pin(request: PlanRequest): PlanRequest {
    const { patches } = this.saved.choices;
    if (patches && patches.digest !== digestOf(request.edits?.patches))
      throw this.refusal([`The patches in ${patches.path} are not those that it was made with.`]);
    return { ...request, path: this.saved.plan.path };
  }

  check(current: Plan, inventory: Inventory): void {
    const changes = changesSince(this.saved.plan, this.saved.choices, current, inventory);
    if (changes.length > 0) throw this.refusal(changes);
  }

  /** A cluster that has gone past the target is no fault of the command line. */
  explain(error: unknown): unknown {
    return error instanceof DowngradeError ? this.refusal([`${error.message}.`, ...error.details]) : error;
  }

  private refusal(changes: readonly string[]): BlockedError {
    const more = changes.length > MOST_CHANGES ? [`… and ${changes.length - MOST_CHANGES} more.`] : [];
    return new BlockedError(`${this.path} no longer fits, so nothing was changed`, {
      details: [...changes.slice(0, MOST_CHANGES), ...more],
      fix: "Check the inventory and any -e, or save a new plan with `kuberoll plan --out` and review it.",
    });
  }
}
