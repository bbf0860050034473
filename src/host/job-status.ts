import type { JobStatus } from "./types.js";

export function hasSucceeded({ state, code }: JobStatus): boolean {
  return state === "exited" && code === 0;
}

/** Still running, lost in a reboot, or killed by a signal. */
export function isUnended({ state, code = 0 }: JobStatus): boolean {
  return state !== "exited" || code > 128;
}
