import type { Plan } from "../plan/types.js";

/** What steps share across one run. */
export interface RunServices {
  readonly id: string;
  readonly plan: Plan;
}
