import type { Finding } from "./types.js";

export const CLUSTER = "cluster";

export function skipped(what: string, reason: string, subject: string = CLUSTER): Finding {
  return {
    id: "check-skipped",
    severity: "warning",
    subject,
    message: `Could not check ${what}: ${reason}`,
    fix: "Remove the cause and plan again, or check it by hand.",
  };
}
