import { InputError } from "../util/errors.js";

const LONGEST_REASON = 500;

/** An empty one is usually a variable that was not set, and would leave the run without its ticket. */
export function checkReason(reason: string): string {
  if (reason.trim() === "") throw new InputError("--reason is empty", { fix: "Give it a text, or leave it out." });
  const { length } = [...reason];
  if (length <= LONGEST_REASON) return reason;
  throw new InputError(`--reason has ${length} characters, and may have ${LONGEST_REASON}`, {
    fix: "Name the ticket, and leave the details to it.",
  });
}
