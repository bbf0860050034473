import { posix } from "node:path";
import { z } from "zod";
import { TIMED_OUT } from "../../host/backend.js";
import type { Job, JobStatus } from "../../host/types.js";
import { taskEntry } from "../../survey/journal-entries.js";
import { formatDuration } from "../../util/duration.js";
import { quote } from "../../util/shell.js";
import { splitWords } from "../../util/shell-words.js";
import type { StepContext } from "../context.js";
import { defineStep, type StepResult } from "../step.js";
import { path, scalar, text, word } from "./argument-types.js";
import { placeOfWork } from "./place-of-work.js";

const REASON_NOT_TO_RUN = taskEntry<string>("not-run");

/** A glob that is taken as a name never exists, so its command would run again. */
const onePath = path.refine((value) => !/[*?[]/.test(value), { error: "must be one path, not a glob" });

const options = {
  chdir: path.optional().describe("The folder to run in."),
  creates: onePath.optional().describe("Nothing is run if this path exists."),
  removes: onePath.optional().describe("Nothing is run unless this path exists."),
  stdin: text.optional().describe("Given as standard input, with a newline after it."),
};
type Options = z.infer<z.ZodObject<typeof options>>;

const PREAMBLE = /^\s*(#|set |$)/;

/** Names only the program, since its arguments may be secret. */
function titleOf(lead: string, line: string = ""): string | undefined {
  const [, program, more] = line.match(/^\s*([\w./-]+)(?:\s*$|\s+(\S))/) ?? [];
  return program && `${lead}${program}${more ? " …" : ""}`;
}

function asWord(argument: unknown): string {
  return String(argument).includes("{") ? `"${argument}"` : quote(String(argument));
}

export const shell = defineStep({
  name: "shell",
  summary: "Run a shell script.",
  title: ({ cmd }) =>
    titleOf(
      "Run a shell script: ",
      cmd.split("\n").find((line) => !PREAMBLE.test(line)),
    ),
  script: ({ cmd }) => String(cmd),
  args: z.strictObject({
    cmd: scalar.refine((cmd) => cmd.trim() !== "", { error: "must not be empty" }).describe("The script."),
    executable: word.optional().describe("The shell. The default is /bin/sh."),
    ...options,
  }),
  freeForm: "cmd",
  role: "task",
  anyHost: true,
  worksOffline: true,
  takesEnvironment: "anywhere",
  apply(context) {
    const { cmd, executable } = context.args;
    // As an argument of -c, a script and the secrets in it would show in the process list.
    return runScript(context, executable ? `exec ${quote(executable)} /dev/fd/3 3${hereDocument(cmd)}` : cmd);
  },
});

export const command = defineStep({
  name: "command",
  summary: "Run a program.",
  title: ({ cmd, argv }) => titleOf("Run ", cmd ?? argv?.join(" ")),
  script: ({ cmd, argv }) => (Array.isArray(argv) ? argv.map(asWord).join(" ") : String(cmd ?? argv)),
  args: z
    .strictObject({
      cmd: scalar
        .refine((cmd) => splitWords(cmd)?.length, { error: "must name a program, and close every quote" })
        .optional()
        .describe("The program and its arguments. Quotes group words; nothing is expanded."),
      argv: z.array(scalar, { error: "must be a list" }).min(1).optional().describe("The same, as a list."),
      ...options,
    })
    .refine(({ cmd, argv }) => (cmd === undefined) !== (argv === undefined), { error: "needs either cmd or argv" }),
  freeForm: "cmd",
  role: "task",
  anyHost: true,
  worksOffline: true,
  takesEnvironment: "anywhere",
  apply(context) {
    const { cmd = "", argv = splitWords(cmd) ?? [] } = context.args;
    return runScript(context, `exec ${argv.map(quote).join(" ")}`);
  },
});

async function runScript(context: StepContext<Options>, body: string): Promise<StepResult> {
  const { args, environment, timeoutMs, journal } = context;
  if (args.creates || args.removes) {
    // A command that is picked up again may have made its file already, and still be running.
    const reason = await journal.remember(REASON_NOT_TO_RUN, () => reasonNotToRun(context));
    if (reason) return { changed: false, msg: reason, ...outputOf(0, "", "") };
  }
  const script = args.stdin === undefined ? body : `{\n${body}\n} ${hereDocument(args.stdin)}`;
  const work = { script, environment, directory: args.chdir, timeoutMs };
  const { code, stdout, stderr } = context.onAdminHost
    ? await context.admin.run(work)
    : await runOnHost(context, { kind: "shell", ...work });
  return { changed: true, failed: code !== 0, msg: verdict(code, timeoutMs), ...outputOf(code ?? -1, stdout, stderr) };
}

/** Running the command again asks for a task that a restart cut short under an earlier one. */
async function runOnHost({ runJob }: StepContext<Options>, job: Job): Promise<JobStatus> {
  for (;;) {
    const status = await runJob(job);
    if (status.code !== undefined || !status.isStale) return status;
  }
}

async function reasonNotToRun(context: StepContext<Options>): Promise<string> {
  const { creates, removes, chdir } = context.args;
  const exists = (file: string): Promise<boolean> =>
    placeOfWork(context).exists(chdir && !posix.isAbsolute(file) ? posix.join(chdir, file) : file);
  if (creates && (await exists(creates))) return `not run, since ${creates} exists`;
  if (removes && !(await exists(removes))) return `not run, since ${removes} does not exist`;
  return "";
}

function verdict(code: number | undefined, timeoutMs: number | undefined): string {
  if (code === undefined) return "the command left no exit code: the host may have restarted while it ran";
  if (code === TIMED_OUT && timeoutMs) return `the command was stopped after ${formatDuration(timeoutMs)}`;
  return code === 0 ? "" : `the command gave exit code ${code}`;
}

function outputOf(rc: number, rawStdout: string, rawStderr: string): Record<string, unknown> {
  const [stdout, stderr] = [withoutLastNewlines(rawStdout), withoutLastNewlines(rawStderr)];
  const linesOf = (output: string): string[] => (output === "" ? [] : output.split(/\r?\n/));
  return { rc, stdout, stderr, stdout_lines: linesOf(stdout), stderr_lines: linesOf(stderr) };
}

function withoutLastNewlines(output: string): string {
  let end = output.length;
  while (output[end - 1] === "\n" || output[end - 1] === "\r") end--;
  return output.slice(0, end);
}

function hereDocument(content: string): string {
  let end = "KUBEROLL_END";
  while (content.includes(end)) end += "_";
  return `<<'${end}'\n${content}\n${end}\n`;
}
