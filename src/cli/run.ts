import { type ExecuteIo, execute, PlanBlockedError } from "../app/execute.js";
import type { Site } from "../host/backend.js";
import { blockersOf } from "../plan/prepare.js";
import type { PlanRequest } from "../plan/request.js";
import type { Plan } from "../plan/types.js";
import type { RunSummary } from "../run/events.js";
import { BlockedError, ExitCode, InputError, KuberollError, messageOf } from "../util/errors.js";
import { plural, printable } from "../util/text.js";
import { parseDeadline } from "./deadline.js";
import type { RunOptions } from "./options.js";
import { RunDisplay } from "./run-display.js";
import { prepareRunFiles, type RunFiles, runFilesFor, writeReport } from "./run-files.js";
import { print, type Questions, type Terminal } from "./terminal.js";
import { jsonLine } from "./view/json-lines.js";
import { formatPlan } from "./view/plan.js";
import { styleFor } from "./view/style.js";
import { formatSummary } from "./view/summary.js";

export interface RunCall {
  terminal: Terminal;
  site: Site;
  questions: Questions | undefined;
  options: RunOptions;
  request: PlanRequest;
  command: string;
  /** May throw, to refuse a plan that is not the one that was reviewed. */
  checkPlan?(plan: Plan): void;
}

const SHOW_CURSOR = "\u001b[?25h";
/** One key press can arrive twice, through npm or sudo and directly. */
const ECHO_MS = 150;

/** The first signal asks for a stop at the next safe point. A second Ctrl-C, or any signal before the run, leaves at once. */
function handleSignals(
  { terminal, site, questions }: RunCall,
  display: RunDisplay,
  stopping: AbortController,
  hasBegun: () => boolean,
): () => void {
  let firstAt = 0;
  return terminal.onSignal((signal) => {
    if (hasBegun() && !stopping.signal.aborted) {
      firstAt = Date.now();
      const message = "Stopping at the next safe point. Press Ctrl-C again to leave at once.";
      display.handle({ time: new Date(site.clock.now()).toISOString(), type: "notice", level: "warning", message });
      stopping.abort();
      questions?.cancel();
    } else if (!hasBegun() || (signal === "SIGINT" && Date.now() - firstAt > ECHO_MS)) {
      const left =
        "Left at once. Commands under way on the hosts go on by themselves, and a node may be cordoned.\nTo go on, run the same command again. To give up, run `kuberoll abort`.";
      print(
        terminal.stderr,
        `${terminal.stderr.isTTY ? SHOW_CURSOR : ""}\n${hasBegun() ? left : "Interrupted before any change. To go on, run the same command again."}`,
      );
      terminal.exit(ExitCode.interrupted);
    }
  });
}

async function conclude(
  { terminal, options }: RunCall,
  summary: RunSummary,
  display: RunDisplay,
  files: RunFiles,
): Promise<void> {
  const stream = options.json || summary.outcome === "failed" ? terminal.stderr : terminal.stdout;
  const report = await writeReport(files.report, display.events).then(
    () => files.report,
    (error: unknown) => `not written: ${messageOf(error)}`,
  );
  print(stream, `\n${formatSummary(summary, styleFor(stream, terminal.env))}`);
  print(stream, printable(`\n  Log     ${files.log}\n  Report  ${report}`));
}

/** Shows the plan, asks, runs it under a live view, and sums up. */
export async function runAndShow(call: RunCall): Promise<number> {
  const { terminal, site, questions, options, request, command } = call;
  const json = options.json === true;
  if (options.confirmEach && !questions)
    throw new InputError("--confirm-each needs a terminal", {
      fix: "Leave it out, or use --limit to go node by node.",
    });
  const deadline = options.deadline === undefined ? undefined : parseDeadline(options.deadline, site.clock.now());
  const files = runFilesFor(request.playbook.name, options, terminal.env);
  const display = new RunDisplay(terminal, json, questions);
  const stopping = new AbortController();
  const printEvent = (body: object): void =>
    print(terminal.stdout, jsonLine({ time: new Date(site.clock.now()).toISOString(), ...body }));
  let hasBegun = false;

  const io: ExecuteIo = {
    emit: (event) => display.handle(event),
    stop: stopping.signal,
    confirm: questions && ((question) => questions.confirm(question)),
    onReplan: call.checkPlan,
    onPlan(plan) {
      call.checkPlan?.(plan);
      const isFinal = plan.steps.length === 0 || blockersOf(plan).length > 0;
      const stream = json ? terminal.stderr : terminal.stdout;
      return display.aside(() => {
        if (json && isFinal) printEvent({ type: "plan", plan });
        if (!json || isFinal || !options.yes)
          print(stream, `${formatPlan(plan, styleFor(stream, terminal.env), options).trimEnd()}\n\n`);
      });
    },
    async approve(plan) {
      if (!options.yes && !questions)
        throw new InputError("There is no terminal to ask, so nothing was changed", {
          fix: "Add --yes to go ahead without being asked.",
        });
      const changing = plural(new Set(plan.steps.map(({ host }) => host)).size, "host");
      if (
        !options.yes &&
        !(await questions?.confirm(plan.resumes ? "Go on with that run?" : `Go ahead, on ${changing}?`))
      )
        return false;
      prepareRunFiles(files);
      await display.goLive(files.log);
      hasBegun = true;
      return true;
    },
  };

  const unsubscribe = handleSignals(call, display, stopping, () => hasBegun);
  try {
    const summary = await execute(
      site,
      { ...request, command, backupDir: files.directory, confirmEach: options.confirmEach, deadline },
      io,
    ).finally(() => display.close());
    if (summary) await conclude(call, summary, display, files);
    return summary?.exitCode ?? ExitCode.done;
  } catch (error) {
    if (json)
      printEvent({
        type: "error",
        message: messageOf(error),
        ...(error instanceof KuberollError && { details: error.details, fix: error.fix, exitCode: error.exitCode }),
      });
    // The plan has just shown each blocker in full.
    if (error instanceof PlanBlockedError && terminal.stderr.isTTY) throw new BlockedError(error.message);
    throw error;
  } finally {
    unsubscribe();
  }
}
