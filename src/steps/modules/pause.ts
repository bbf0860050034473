import { z } from "zod";
import { formatDuration, MINUTE, SECOND } from "../../util/duration.js";
import { defineStep } from "../step.js";
import { StepError } from "../step-error.js";
import { letTimePass } from "../waiting.js";
import { amount, text } from "./argument-types.js";

const args = z
  .strictObject({
    seconds: amount.optional(),
    minutes: amount.optional(),
    prompt: text.optional().describe("With a time, what to show meanwhile. Without, a question for the operator."),
  })
  .refine(({ seconds, minutes }) => seconds === undefined || minutes === undefined, {
    error: "takes seconds or minutes, not both",
  });

export const pause = defineStep({
  name: "pause",
  summary: "Pause.",
  title(args) {
    const ms = lengthOf(args);
    return ms === undefined ? "Pause until the operator answers" : `Pause for ${formatDuration(ms)}`;
  },
  args,
  role: "task",
  anyHost: true,
  worksOffline: true,
  asks: (written) => !("seconds" in written || "minutes" in written),
  typicalSeconds: ({ args }) => (lengthOf(args) ?? 0) / SECOND,
  describe({ args }) {
    const ms = lengthOf(args);
    return { detail: ms === undefined ? "until the operator answers" : formatDuration(ms) };
  },
  async apply(context) {
    const { args, confirm, hostName, clock } = context;
    const began = clock.now();
    const ms = lengthOf(args);
    if (ms !== undefined) await letTimePass(context, ms, args.prompt ?? `a pause of ${formatDuration(ms)} to end`);
    else if (!confirm) {
      // Ansible would go on, past what its author meant as a gate.
      throw new StepError("pause asks a question, and nobody is there to answer", {
        fix: "Run the same command in a terminal, or give pause seconds or minutes.",
      });
    } else if (!(await confirm(`${hostName}: ${args.prompt ?? "Go on?"}`))) {
      throw new StepError("The operator chose not to go on", { fix: "Run the same command to be asked again." });
    }
    return { changed: false, delta: Math.round((clock.now() - began) / SECOND) };
  },
});

function lengthOf({ seconds, minutes }: z.infer<typeof args>): number | undefined {
  if (minutes !== undefined) return minutes * MINUTE;
  return seconds === undefined ? undefined : seconds * SECOND;
}
