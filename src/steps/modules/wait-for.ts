import { buffer } from "node:stream/consumers";
import { z } from "zod";
import { matching, pythonRegex } from "../../ansible/jinja/regex.js";
import { formatDuration, SECOND } from "../../util/duration.js";
import type { StepContext } from "../context.js";
import { defineStep } from "../step.js";
import { letTimePass, timeLimit, waitAtMost } from "../waiting.js";
import { amount, path as filePath, oneOf, text, wholeNumber, word } from "./argument-types.js";
import { placeOfWork } from "./place-of-work.js";

const args = z
  .strictObject({
    host: word.default("127.0.0.1").describe("The address to connect to."),
    port: wholeNumber(1, 65535).optional(),
    path: filePath.optional().describe("A file to wait for."),
    search_regex: word
      .refine(isRegex, { error: "is not a regular expression" })
      .optional()
      .describe("What the file must hold."),
    state: oneOf("started", "present", "stopped", "absent").default("started"),
    timeout: amount.default(300).describe("Seconds until it fails. With neither port nor path, the time to wait."),
    delay: amount.default(0).describe("Seconds before the first check."),
    sleep: amount.default(1).describe("Seconds between checks."),
    msg: text.optional().describe("The message when the time runs out."),
  })
  .refine(({ port, path }) => port === undefined || path === undefined, { error: "takes port or path, not both" })
  .refine(({ search_regex, path }) => search_regex === undefined || path !== undefined, {
    error: "takes search_regex only with path",
  });
type Args = z.infer<typeof args>;

export const waitFor = defineStep({
  name: "wait_for",
  summary: "Wait for a port or a file.",
  title: (args) => `Wait for ${goalOf(args)}`,
  args,
  role: "task",
  anyHost: true,
  worksOffline: true,
  describe: ({ args }) => ({ detail: goalOf(args) }),
  async apply(context) {
    const { args, clock } = context;
    const began = clock.now();
    const goal = goalOf(args);
    await letTimePass(context, args.delay * SECOND, goal);

    const limitMs = timeLimit(context, args.timeout);
    let unmet: string | undefined;
    if (args.port === undefined && args.path === undefined) await letTimePass(context, args.timeout * SECOND, goal);
    else {
      const condition = async (): Promise<string | undefined> =>
        (await isThere(context)) === isWanted(args) ? undefined : goal;
      unmet = await waitAtMost(context, condition, limitMs, Math.max(args.sleep, 0.1) * SECOND);
    }
    const result = { changed: false, elapsed: Math.round((clock.now() - began) / SECOND) };
    if (unmet === undefined) return result;
    return { ...result, failed: true, msg: args.msg ?? `waited ${formatDuration(limitMs)} for ${goal}` };
  },
});

function isWanted({ state }: Args): boolean {
  return state === "started" || state === "present";
}

function goalOf(args: Args): string {
  const { host, port, path, search_regex, timeout } = args;
  if (port !== undefined) return `port ${port} of ${host} to ${isWanted(args) ? "open" : "close"}`;
  if (path === undefined) return `${formatDuration(timeout * SECOND)} to pass`;
  if (search_regex !== undefined) return `${path} ${isWanted(args) ? "to" : "no longer to"} match search_regex`;
  return `${path} to ${isWanted(args) ? "appear" : "go"}`;
}

async function isThere(context: StepContext<Args>): Promise<boolean> {
  const { host, port, path = "", search_regex } = context.args;
  const place = placeOfWork(context);
  if (port !== undefined) return place.canConnect(host, port);
  const exists = await place.exists(path);
  if (!exists || search_regex === undefined) return exists;
  const content = context.onAdminHost
    ? (await buffer(context.admin.readFile(path))).toString()
    : (await context.host.readFile(path))?.content;
  return content !== undefined && matching("search_regex", () => pythonRegex(search_regex, "m").test(content));
}

function isRegex(pattern: string): boolean {
  try {
    pythonRegex(pattern);
    return true;
  } catch {
    return false;
  }
}
