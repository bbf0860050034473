import { z } from "zod";

export const TEMPLATE = /\{[{%]/;

function numberOrTemplate(number: z.ZodNumber, digits: RegExp, error: string): z.ZodType<number | string> {
  const text = z.string().regex(new RegExp(`${digits.source}|${TEMPLATE.source}`), { error });
  return z
    .union([number.min(0, { error }), text], { error })
    .transform((value) => (digits.test(String(value)) ? Number(value) : value));
}

const label = z.union([z.string(), z.number()], { error: "must be text" }).transform(String).nullish();
const condition = z.union([z.string(), z.boolean()]);
const conditions = z
  .union([condition, z.array(condition)], { error: "must be an expression, or a list of them" })
  .transform((value) => [value].flat().map(String));
const NOT_BATCHES = { error: "must be a count from 1, a share such as 25%, or a list of them" };
const NOT_HOSTS = { error: "must be a host pattern, such as kuberoll_workers" };
const NOT_AN_ID = { error: "must be a word of small letters, digits and -" };
const count = numberOrTemplate(z.int(), /^\d+$/, "must be a whole number");
const seconds = numberOrTemplate(z.number(), /^\d+(\.\d+)?$/, "must be a number of seconds");
const batch = z.union(
  [z.int().min(1, NOT_BATCHES), z.string().regex(/^([1-9]\d*|([1-9]\d?|100)%)$|\{[{%]/, NOT_BATCHES)],
  NOT_BATCHES,
);
const flag = z.boolean({ error: "must be true or false" }).optional();
const become = flag.describe("Can be only what holds anyway: true on hosts, and false on localhost.");
const noLog = flag.describe("Keeps arguments, output and results out of the plan, the log and the journal.");

export const taskKeywords = z.object({
  name: label.describe("What the plan and the log call this task."),
  args: z.record(z.string(), z.unknown(), { error: "must be a map" }).optional().describe("More arguments."),
  when: conditions.optional().describe("The task is skipped unless these expressions hold."),
  register: z
    .string({ error: "must be a variable's name" })
    .regex(/^[A-Za-z_]\w*$/, { error: "must be a variable's name: letters, digits and _" })
    .optional()
    .describe("The variable that keeps the task's result."),
  until: conditions.optional().describe("The task is tried again until these expressions hold."),
  changed_when: conditions.optional().describe("The task counts as changed if these expressions hold."),
  failed_when: conditions.optional().describe("The task fails if these expressions hold, and only then."),
  ignore_errors: flag.describe("A failure is reported, and the run goes on."),
  loop: z
    .union([z.array(z.unknown()), z.string().regex(TEMPLATE)], {
      error: "must be a list, or a template that gives one",
    })
    .optional()
    .describe("The task is done for each of these, as item."),
  no_log: noLog,
  retries: count.optional().describe("How many more times the task may be tried."),
  delay: seconds.optional().describe("Seconds between tries."),
  timeout: seconds.optional().describe("Seconds that one try may take."),
  environment: z
    .record(z.string(), z.unknown(), { error: "must be a map of names to values" })
    .optional()
    .describe("Environment variables for shell, command, and uri on localhost."),
  delegate_to: z
    .string({ error: "must be a host's name" })
    .min(1, { error: "must be a host's name" })
    .optional()
    .describe("The inventory host that does the task instead, or localhost."),
  run_once: flag.describe("Do the task for one host only."),
  become,
});

export const playKeywords = z.object({
  name: label.describe("What the plan and the log call this play."),
  id: z
    .string(NOT_AN_ID)
    .regex(/^[a-z][a-z0-9-]*$/, NOT_AN_ID)
    .optional()
    .describe("What the journal calls this play. Without one it goes by its position among such plays."),
  hosts: z
    .union([z.string().trim().min(1, NOT_HOSTS), z.array(z.string().min(1, NOT_HOSTS)).min(1, NOT_HOSTS)], NOT_HOSTS)
    .transform((value) => [value].flat().join(","))
    .describe("An Ansible pattern. It may name kuberoll_control_planes and kuberoll_workers."),
  serial: z
    .union([batch, z.array(batch).min(1, NOT_BATCHES)], NOT_BATCHES)
    .optional()
    .describe("How many hosts go at once. The last size in a list repeats."),
  skip_minors: flag.describe(
    "Of several minors, a node takes this play only at the last, and where version skew demands it.",
  ),
  vars: z.record(z.string(), z.unknown(), { error: "must be a map" }).nullish().describe("Variables for this play."),
  tasks: z.array(z.unknown(), { error: "must be a list of tasks" }).describe("What each host does, in order."),
  gather_facts: flag.describe("Accepted: the common facts are always there."),
  connection: z
    .literal("local", { error: "can only be local: other connections are set in the inventory" })
    .optional()
    .describe("Accepted in a play on localhost."),
  no_log: noLog,
  any_errors_fatal: z
    .literal(true, { error: "can only be true: a failure always stops the run" })
    .optional()
    .describe("Accepted, and has no effect: a failure always stops the run."),
  become,
});
