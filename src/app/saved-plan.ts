import { existsSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import type { Inventory } from "../ansible/inventory/types.js";
import type { Prepared } from "../plan/prepare.js";
import { guestPlays, type PlanRequest } from "../plan/request.js";
import { changesSince, savedDigest } from "../plan/saved/changes.js";
import { type SavedPlan, savedPlanOf } from "../plan/saved/saved-plan.js";
import type { Choices } from "../plan/saved/schema.js";
import { withEveryMinor } from "../plan/skipped-minors.js";
import type { Plan } from "../plan/types.js";
import { DowngradeError } from "../survey/version-path.js";
import { BlockedError, InputError } from "../util/errors.js";
import { playbookAddress } from "./load-playbook.js";
import { readSavedPlan, writeSavedPlan } from "./saved-plan-file.js";

const MOST_CHANGES = 20;

/** A built-in belongs to the release, as the upgrade's own playbook does. */
function guestChoices(given: readonly string[] | undefined, request: PlanRequest): Choices["with"] {
  return given?.map(playbookAddress).map((playbook, at) => ({
    playbook,
    digest: isAbsolute(playbook) ? savedDigest(request.with?.[at]?.text) : undefined,
  }));
}

export function savePlan(
  path: string,
  prepared: Prepared,
  inventory: Inventory,
  request: PlanRequest,
  { inventory: sources = [], patches, with: guests }: { inventory?: string[]; patches?: string; with?: string[] },
): void {
  const choices = {
    // Sources such as kind:NAME are not paths.
    inventory: sources.map((source) => (existsSync(source) ? resolve(source) : source)),
    patches:
      patches === undefined ? undefined : { path: resolve(patches), digest: savedDigest(request.edits?.patches) },
    with: guestChoices(guests, request),
  };
  writeSavedPlan(path, savedPlanOf(prepared, inventory, request, choices));
}

/** A saved plan, and a check on what its choices now come to. */
export class FollowedPlan {
  readonly saved: SavedPlan;

  constructor(private readonly path: string) {
    this.saved = readSavedPlan(path);
  }

  /** Refuses a command that is not the one that the plan is for. */
  requirePlaybook(name: string): void {
    const { playbook } = this.saved.plan;
    if (name === playbook) return;
    throw new InputError(`${this.path}: is a plan for ${playbook}, not for ${name}`, {
      fix: `Run it with \`kuberoll ${playbook === "upgrade" ? playbook : `run ${playbook}`} --plan\`.`,
    });
  }

  pin(request: PlanRequest): PlanRequest {
    const { patches, with: guests = [], skipsMinors } = this.saved.choices;
    const edited = guests.filter(({ digest }, at) => digest && digest !== savedDigest(request.with?.[at]?.text));
    if (edited.length > 0)
      throw this.refusal(edited.map(({ playbook }) => `${playbook} has changed since it was made.`));
    if (patches && patches.digest !== savedDigest(request.edits?.patches))
      throw this.refusal([`The patches in ${patches.path} are not those that it was made with.`]);
    const playbook = skipsMinors ? request.playbook : withEveryMinor(request.playbook);
    return { ...request, playbook, path: this.saved.plan.path };
  }

  check(current: Plan, inventory: Inventory, request: PlanRequest): void {
    const changes = changesSince(this.saved.plan, this.saved.choices, current, inventory, guestPlays(request));
    if (changes.length > 0) throw this.refusal(changes);
  }

  /** A cluster that has gone past the target is no fault of the command line. */
  explain(error: unknown): unknown {
    return error instanceof DowngradeError ? this.refusal([`${error.message}.`, ...error.details]) : error;
  }

  private refusal(changes: readonly string[]): BlockedError {
    const more = changes.length > MOST_CHANGES ? [`… and ${changes.length - MOST_CHANGES} more.`] : [];
    const { playbook } = this.saved.plan;
    const saving = playbook === "upgrade" ? "plan" : `run ${playbook} --dry-run`;
    return new BlockedError(`${this.path} no longer fits, so nothing was changed`, {
      details: [...changes.slice(0, MOST_CHANGES), ...more],
      fix: `Check the inventory and any -e, or save a new plan with \`kuberoll ${saving} --out\` and review it.`,
    });
  }
}
