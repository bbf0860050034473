import { z } from "zod";
import type { HttpRequest } from "../../host/types.js";
import { isPlainMap } from "../../util/collections.js";
import { listOf } from "../../util/text.js";
import { defineStep } from "../step.js";
import { timeLimit } from "../waiting.js";
import { amount, flag, oneOf, scalar, text, word } from "./argument-types.js";

const CONTENT_TYPES = { json: "application/json", "form-urlencoded": "application/x-www-form-urlencoded" };
const NOT_CODES = { error: "must be an HTTP status, or a list of them" };
const code = z.union([z.int(), z.string().regex(/^-?\d+(\s*,\s*-?\d+)*$/, NOT_CODES)], NOT_CODES);

const args = z
  .strictObject({
    url: word.refine((url) => /^https?:\/\//i.test(url) && URL.canParse(url), {
      error: "must be an http:// or https:// URL",
    }),
    method: word
      .regex(/^[A-Za-z]+$/, { error: "must be an HTTP method" })
      .transform((method) => method.toUpperCase())
      .default("GET"),
    headers: z
      .record(
        z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/),
        scalar.refine((value) => !/[\r\n\0]/.test(value), { error: "must be one line" }),
        { error: "must be a map of header names to text" },
      )
      .default({}),
    body: z.unknown().optional().describe("Text, or data to encode as body_format says."),
    body_format: oneOf("raw", "json", "form-urlencoded").default("raw"),
    status_code: z
      .union([code, z.array(code).min(1)], NOT_CODES)
      .transform((codes) => String(codes).split(",").map(Number))
      .default([200])
      .describe("The statuses that count as success."),
    return_content: flag.default(false).describe("Keep the reply's text in the result, as content."),
    validate_certs: flag.default(true),
    timeout: amount
      .refine((seconds) => seconds > 0, { error: "must be more than 0" })
      .default(30)
      .describe("Seconds that the request may take."),
    url_username: text.optional().describe("For basic authentication."),
    url_password: text.optional(),
    force_basic_auth: flag.optional().describe("Has no effect: credentials always go with the first request."),
  })
  .refine(({ body, body_format }) => body_format !== "raw" || typeof body !== "object" || body === null, {
    error: "needs body_format: json or form-urlencoded for a body that is not text",
  });
type Args = z.infer<typeof args>;

/** The path of a webhook's URL is its password, so only the host is ever shown. */
export const uri = defineStep({
  name: "uri",
  summary: "Make an HTTP request.",
  title: ({ method, url }) => `Send ${method} to ${new URL(url).host}`,
  args,
  role: "task",
  anyHost: true,
  worksOffline: true,
  takesEnvironment: "on localhost",
  describe: ({ args }) => ({ detail: `${args.method} to ${new URL(args.url).host}` }),
  async apply(context) {
    const { args } = context;
    const server = new URL(args.url).host;
    const request = requestOf(args, timeLimit(context, args.timeout));
    const reply = await (context.onAdminHost
      ? context.admin.http({ ...request, environment: context.environment })
      : context.host.http(request));
    const status = reply.status === 0 ? -1 : reply.status;
    const result = { changed: false, status, failed: !args.status_code.includes(status) };
    if (status === -1)
      return { ...result, msg: `${server} gave no reply: ${reply.body.replaceAll(args.url, server).trim()}` };
    return {
      ...result,
      ...jsonIn(reply.body),
      ...(args.return_content || result.failed ? { content: reply.body } : {}),
      msg: `${server} answered ${status}${result.failed ? `; status_code allows ${listOf(args.status_code.map(String))}` : ""}`,
    };
  },
});

function requestOf(args: Args, timeoutMs: number): HttpRequest {
  const { url, method, body_format, url_username, url_password = "" } = args;
  const headers = { ...args.headers };
  const addUnlessGiven = (name: string, value: string): void => {
    if (!Object.keys(headers).some((given) => given.toLowerCase() === name.toLowerCase())) headers[name] = value;
  };
  if (body_format !== "raw") addUnlessGiven("Content-Type", CONTENT_TYPES[body_format]);
  if (url_username !== undefined) {
    addUnlessGiven("Authorization", `Basic ${Buffer.from(`${url_username}:${url_password}`).toString("base64")}`);
  }
  return { url, method, headers, body: bodyOf(args), verifyCertificate: args.validate_certs, timeoutMs };
}

function bodyOf({ body, body_format }: Args): string | undefined {
  if (body === undefined || body === null) return undefined;
  if (typeof body !== "object") return String(body);
  if (body_format === "json") return JSON.stringify(body);
  const form = new URLSearchParams();
  const pairs: unknown[] = isPlainMap(body) ? Object.entries(body) : [body].flat();
  for (const pair of pairs) {
    const [name, ...values] = [pair].flat(2);
    for (const value of values) form.append(String(name), String(value));
  }
  return form.toString();
}

function jsonIn(body: string): { json?: unknown } {
  try {
    return { json: JSON.parse(body) };
  } catch {
    return {};
  }
}
