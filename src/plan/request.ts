import type { EditOptions } from "../checks/drift/types.js";
import type { SettingFlags } from "../survey/settings.js";
import { parseTarget } from "../survey/version-path.js";
import { InputError } from "../util/errors.js";
import { hasStepThatGoes, rollsBack, upgrades } from "./playbook/traits.js";
import type { Play, Playbook } from "./playbook/types.js";
import { checkGuests, guestPlaysOf } from "./with/guests.js";

/** What the user asked for. */
export interface PlanRequest {
  playbook: Playbook;
  /** Playbooks whose work on each node goes into the same drain. */
  with?: readonly Playbook[];
  /** `1.33.4`, `v1.33.4` or `1.33`. Needed by a playbook that upgrades. */
  to?: string;
  /** Versions chosen already, by a saved plan. */
  path?: readonly string[];
  limit?: string;
  /** Findings to waive, as `ID` or `ID:SUBJECT`. */
  accept?: readonly string[];
  flags?: SettingFlags;
  edits?: EditOptions;
  /** The flags that reach this cluster, for the commands that the plan suggests. They must hold no secret. */
  accessFlags?: string;
  /** Gives the plan's steps their `commands`. */
  withCommands?: boolean;
}

export class NoTargetError extends InputError {
  constructor(choices: readonly string[] = [], example?: string) {
    const fix = example
      ? `Give one, as in --to ${example}. \`kuberoll versions\` tells more of each.`
      : "Give one, as in --to 1.33.4, or --to 1.33 for its newest patch.";
    super("No version to upgrade to", { details: choices, fix });
  }
}

/** Checks what can be checked before any host is contacted, and returns the version asked for. A rollback needs none. */
export function wantedVersion({ playbook, with: guests = [], to }: PlanRequest): string | undefined {
  checkGuests(playbook, guests);
  if (!upgrades(playbook)) {
    if (to === undefined) return undefined;
    throw new InputError(`The playbook ${playbook.name} upgrades nothing, so --to has no meaning for it`, {
      fix: "Leave --to out.",
    });
  }
  if (rollsBack(playbook) && hasStepThatGoes(playbook, "forward")) {
    throw new InputError(`The playbook ${playbook.name} has steps of an upgrade and of a rollback`, {
      fix: "Make two playbooks of it.",
    });
  }
  if (to !== undefined) return parseTarget(to);
  if (rollsBack(playbook)) return undefined;
  throw new NoTargetError();
}

export function guestPlays(request: Pick<PlanRequest, "with">): Play[] {
  return (request.with ?? []).flatMap(guestPlaysOf).map(({ play }) => play);
}
