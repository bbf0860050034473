import { loadPlaybook } from "../app/load-playbook.js";
import { readPatchesDir } from "../app/patches-dir.js";
import { FollowedPlan } from "../app/saved-plan.js";
import { goesForward } from "../plan/playbook/traits.js";
import type { Playbook } from "../plan/playbook/types.js";
import type { PlanRequest } from "../plan/request.js";
import { wantedVersion } from "../plan/request.js";
import { REVIEWABLE_PLAYBOOKS } from "../plan/saved/schema.js";
import { checkGuests } from "../plan/with/guests.js";
import { InputError } from "../util/errors.js";
import { accessText } from "./command-text.js";
import type { AccessOptions, PlanOptions, RunOptions } from "./options.js";

const ALTER_THE_PLAN = [
  "to",
  "with",
  "limit",
  "accept",
  "maxUnavailable",
  "drainTimeout",
  "soak",
  "scaleUp",
  "keepEdits",
  "patches",
] as const;

export function planRequestOf(playbook: Playbook, options: PlanOptions): PlanRequest {
  const { to, limit, accept, maxUnavailable, drainTimeout, soak, scaleUp, keepEdits, patches } = options;
  if (!goesForward(playbook) && (keepEdits || patches !== undefined)) {
    const flag = keepEdits ? "--keep-edits" : "--patches";
    throw new InputError(`The playbook ${playbook.name} upgrades nothing, so ${flag} has no meaning for it`, {
      fix: `Leave ${flag} out.`,
    });
  }
  const flags = { maxUnavailable, drainTimeoutMs: drainTimeout, soakMs: soak, scaleUp };
  const edits = { keepEdits: keepEdits === true, patches: patches === undefined ? undefined : readPatchesDir(patches) };
  const guests = options.with?.map(loadPlaybook);
  checkGuests(playbook, guests ?? []);
  const shown = { accessFlags: accessText(options), withCommands: options.verbose };
  const request = { playbook, with: guests, to, limit, accept, flags, edits, ...shown };
  if (to !== undefined) wantedVersion(request);
  return request;
}

export function requireReviewable(playbook: string, done: string): void {
  if (REVIEWABLE_PLAYBOOKS.some((name) => name === playbook)) return;
  throw new InputError(`Only a plan for ${REVIEWABLE_PLAYBOOKS.join(" or ")} can be ${done}`, {
    fix: `See the plan for ${playbook} with \`kuberoll run --dry-run\`.`,
  });
}

/** Refuses the flags that would alter it. */
export function openSavedPlan(path: string, options: PlanOptions): FollowedPlan {
  const given = ALTER_THE_PLAN.filter((name) => options[name] !== undefined);
  if (given.length === 0) return new FollowedPlan(path);
  const flags = given.map((name) => `--${name.replace(/[A-Z]/g, "-$&").toLowerCase()}`).join(", ");
  throw new InputError(`${flags} cannot be given with --plan, which runs just what was saved`, {
    fix: "Leave it out, or save a new plan with it.",
  });
}

/** The command line that made the plan. */
export function optionsOf({ saved }: FollowedPlan, given: RunOptions): RunOptions {
  const { to, limit, accept, maxUnavailable, drainTimeoutMs, soakMs, scaleUp, keepEdits, patches } = saved.choices;
  const flags = {
    to: to || undefined,
    limit,
    accept,
    maxUnavailable,
    scaleUp,
    keepEdits,
    drainTimeout: drainTimeoutMs,
    soak: soakMs,
  };
  const guests = saved.choices.with?.map(({ playbook }) => playbook);
  return {
    ...given,
    ...flags,
    with: guests,
    patches: patches?.path,
    inventory: given.inventory ?? saved.choices.inventory,
  };
}

export function playbookDirs({ playbook, with: guests }: PlanRequest): Pick<AccessOptions, "playbookDir" | "withDirs"> {
  return { playbookDir: playbook.directory, withDirs: guests?.map(({ directory }) => directory) };
}
