import { z } from "zod";

/** `key=value` arguments and `-e` give only text, so each type also takes its spelling as text. */

const DECIMAL = /^\d+(\.\d+)?$/;
const YES_OR_NO = /^([Tt]rue|[Ff]alse|[Yy]es|[Nn]o|[Oo]n|[Oo]ff|TRUE|FALSE|YES|NO|1|0)$/;

export const text = z.union([z.string(), z.number()], { error: "must be text" }).transform(String);

export const word = z.string({ error: "must be text" }).min(1, { error: "must not be empty" });

/** Ansible would expand `~` and `$HOME`. Taken as they are, they would name another file. */
export const path = word.refine((value) => !/^~|\$[{A-Za-z_]/.test(value), {
  error: "must be written out: ~ and $NAME are not expanded",
});

export const scalar = z.union([z.string(), z.number(), z.boolean()], { error: "must be text" }).transform(String);

export const flag = z
  .union([z.boolean(), z.literal([0, 1]), z.string().regex(YES_OR_NO, { error: "must be true or false" })], {
    error: "must be true or false",
  })
  .transform((value) => /^(true|yes|on|1)$/i.test(String(value)));

const NOT_AN_AMOUNT = { error: "must be a number, 0 or more" };
export const amount = z
  .union([z.number().min(0, NOT_AN_AMOUNT), z.string().regex(DECIMAL, NOT_AN_AMOUNT)], NOT_AN_AMOUNT)
  .transform(Number);

export function wholeNumber(least: number, most: number): z.ZodType<number> {
  const wrong = { error: `must be a whole number from ${least} to ${most}` };
  return z
    .union([z.number(), z.string().regex(/^\d+$/, wrong)], wrong)
    .transform(Number)
    .refine((value) => Number.isInteger(value) && value >= least && value <= most, wrong);
}

export function oneOf<const Choice extends string>(...choices: Choice[]): z.ZodType<Choice> {
  return z.enum(choices, { error: `must be one of: ${choices.join(", ")}` });
}

/** A map or list stands for its JSON, as in Ansible. */
export const fileContent = z
  .union([z.string(), z.number(), z.boolean(), z.array(z.unknown()), z.record(z.string(), z.unknown())], {
    error: "must be text",
  })
  .transform((value) => (typeof value === "string" ? value : JSON.stringify(value)));
