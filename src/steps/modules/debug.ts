import { z } from "zod";
import { asTemplate } from "../../ansible/jinja/index.js";
import { defineStep } from "../step.js";
import { fileContent, word } from "./argument-types.js";

export const debug = defineStep({
  name: "debug",
  summary: "Show a message.",
  args: z
    .strictObject({
      msg: fileContent.nullish(),
      var: word.optional().describe("An expression, whose value is shown."),
    })
    .refine((args) => (args.msg === undefined) !== (args.var === undefined), { error: "needs either msg or var" }),
  expressions: "var",
  role: "task",
  anyHost: true,
  worksOffline: true,
  typicalSeconds: () => 0,
  async apply({ args, vars, notice }) {
    const msg = args.var
      ? `${args.var}: ${fileContent.safeParse(vars.render(asTemplate(args.var))).data ?? null}`
      : (args.msg ?? "");
    notice("info", msg);
    return { changed: false, msg };
  },
});
