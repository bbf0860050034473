import type { EditOptions } from "../checks/drift/types.js";
import type { SettingFlags } from "../survey/settings.js";
import type { Playbook } from "./playbook/types.js";

/** What the user asked for. */
export interface PlanRequest {
  playbook: Playbook;
  /** `1.33.4`, `v1.33.4` or `1.33`. Needed by a playbook that upgrades. */
  to?: string;
  /** Versions chosen already, by a saved plan. */
  path?: readonly string[];
  limit?: string;
  /** Findings to waive, as `ID` or `ID:SUBJECT`. */
  accept?: readonly string[];
  flags?: SettingFlags;
  edits?: EditOptions;
}
