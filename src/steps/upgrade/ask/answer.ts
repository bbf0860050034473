import type { ProgramReply } from "../../../host/types.js";
import type { Program } from "../../../kube/releases/schema.js";
import { lastLines } from "../../../util/text.js";

/** With neither `refusal` nor `unasked`, the program takes its settings. */
export interface Answer {
  program: Program;
  /** In its own words. */
  refusal?: string[];
  /** Why there is no answer. */
  unasked?: string;
}

/** From here on an exit code is a signal's, or that of `timeout` or the shell. */
const FIRST_CODE_NOT_ITS_OWN = 124;

function complaintIn(output: string): string | undefined {
  const logged = output.match(/"command failed"(?: err=|,"err":)"((?:\\.|[^"\\])*)"/)?.[1];
  return (
    logged?.replace(/\\(.)/g, "$1") ?? output.match(/^(?:[Ee]rror: |panic: |(?=flag provided|invalid ))(.*)/m)?.[1]
  );
}

/**
 * A program is asked with one fault of our own making, which `planted` matches, and which keeps it from starting. It
 * reports that fault last, or in one list with the others, so it has no objection if that is all that it says.
 */
export function answerOf(program: Program, { code, output }: ProgramReply, planted?: RegExp): Answer {
  if (code === 0) return { program };
  if (code >= FIRST_CODE_NOT_ITS_OWN) return { program, unasked: `it ended with code ${code}` };
  const complaint = complaintIn(output);
  if (!planted?.test(complaint ?? output)) return { program, refusal: complaint ? [complaint] : lastLines(output, 10) };
  if (/unknown flag/.test(complaint ?? "")) return { program, unasked: complaint };
  const listed = complaint?.match(/\[(.*)\]/)?.[1] ?? "";
  const others = planted.test(listed) ? listed.split(", ").filter((item) => !planted.test(item)) : [];
  return others.length > 0 ? { program, refusal: [others.join(", ")] } : { program };
}
