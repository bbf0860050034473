import { messageOf } from "../util/errors.js";
import { skipped } from "./findings.js";
import type { Check, CheckInput, Finding } from "./types.js";

const CHECKS: Record<string, Check> = {};

export function runChecks(input: CheckInput): Finding[] {
  return Object.entries(CHECKS).flatMap(([name, check]) => {
    try {
      return check(input);
    } catch (error) {
      return [skipped(name, messageOf(error))];
    }
  });
}
