import { z } from "zod";
import { defineStep } from "../step.js";
import { fileContent, flag, scalar } from "./argument-types.js";

export const assert = defineStep({
  name: "assert",
  summary: "Check that expressions hold.",
  args: z.strictObject({
    that: z.union([scalar.transform((it) => [it]), z.array(scalar).min(1)], {
      error: "must be an expression, or a list of them",
    }),
    fail_msg: fileContent.optional().describe("What to say if one does not."),
    msg: fileContent.optional().describe("The same as fail_msg."),
    success_msg: fileContent.optional().describe("What to say if all do."),
    quiet: flag.optional().describe("Say nothing if all do."),
  }),
  expressions: "that",
  role: "task",
  anyHost: true,
  worksOffline: true,
  typicalSeconds: () => 0,
  async apply({ args, vars, notice }) {
    const assertion = args.that.find((expression) => !vars.test(expression));
    if (assertion !== undefined)
      return {
        changed: false,
        failed: true,
        assertion,
        msg: args.fail_msg ?? args.msg ?? `This does not hold: ${assertion}`,
      };
    if (args.success_msg && !args.quiet) notice("info", args.success_msg);
    return { changed: false, msg: args.success_msg ?? "All assertions passed" };
  },
});
