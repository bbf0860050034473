import { createHash } from "node:crypto";

/** Short, and enough to tell that something has changed. */
export function digestOf(value: unknown, length = 8): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, length);
}
