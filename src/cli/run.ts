import { type ExecuteIo, execute, PlanBlockedError } from "../app/execute.js";
import type { Site } from "../host/backend.js";
import { blockersOf } from "../plan/prepare.js";
import type { PlanRequest } from "../plan/request.js";
import type { Plan } from "../plan/types.js";
import type { RunSummary } from "../run/events.js";
import { BlockedError, ExitCode, InputError, messageOf } from "../util/errors.js";
import { plural, printable } from "../util/text.js";
import { parseDeadline } from "./deadline.js";
import type { RunOptions } from "./options.js";
import { RunDisplay } from "./run-display.js";
import { RunFiles } from "./run-files.js";
import { isApproved, print, type Questions, type Terminal } from "./terminal.js";
import { errorEvent } from "./view/error.js";
import { jsonLine } from "./view/outlet.js";
import { formatPlan } from "./view/plan.js";
import { formatRecap } from "./view/plan-recap.js";
import { renderReport } from "./view/report.js";
import { styleFor } from "./view/style.js";
import { formatSummary } from "./view/summary.js";

export interface RunCall {
  terminal: Terminal;
  site: Site;
  questions: Questions | undefined;
  options: RunOptions;
  request: PlanRequest;
  /** May throw, to refuse a plan that is not the one that was reviewed. */
  checkPlan(plan: Plan): void;
}

const LEFT_AT_ONCE = `Left at once. Commands under way on the hosts go on by themselves, and a node may be cordoned.
To go on, run the same command again. To give up, run \`kuberoll abort\`.`;
const LEFT_BEFORE = "Interrupted before any change. To go on, run the same command again.";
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
  function onSignal(signal: string): void {
    if (hasBegun() && !stopping.signal.aborted) {
      firstAt = Date.now();
      const message = "Stopping at the next safe point. Press Ctrl-C again to leave at once.";
      display.handle({ time: new Date(site.clock.now()).toISOString(), type: "notice", level: "warning", message });
      stopping.abort();
      questions?.cancel();
      display.choices?.close();
    } else if (!hasBegun() || (signal === "SIGINT" && Date.now() - firstAt > ECHO_MS)) {
      print(terminal.stderr, `\n${hasBegun() ? LEFT_AT_ONCE : LEFT_BEFORE}`);
      terminal.exit(ExitCode.interrupted);
    }
  }
  display.onInterrupt = () => onSignal("SIGINT");
  return terminal.onSignal(onSignal);
}

function conclude({ terminal, options }: RunCall, summary: RunSummary, display: RunDisplay, files: RunFiles): void {
  const stream = options.json || summary.outcome === "failed" ? terminal.stderr : terminal.stdout;
  let { report } = files;
  try {
    files.writeReport(renderReport(display.events));
  } catch (error) {
    report = `not written: ${messageOf(error)}`;
  }
  print(stream, `\n${formatSummary(summary, styleFor(stream, terminal.env))}`);
  print(stream, printable(`\n  Log     ${files.log}\n  Report  ${report}`));
}

/** Shows the plan, asks, runs it under a live view, and sums up. */
export async function runAndShow(call: RunCall, command: string): Promise<number> {
  const { terminal, site, questions, options, request } = call;
  const json = options.json === true;
  if (options.confirmEach && !questions)
    throw new InputError("--confirm-each needs a terminal", {
      fix: "Leave it out, or use --limit to go node by node.",
    });
  const deadline = options.deadline === undefined ? undefined : parseDeadline(options.deadline, site.clock.now());
  const files = new RunFiles(request.playbook.name, options, terminal.env);
  const display = new RunDisplay(terminal, json, files, questions);
  const stopping = new AbortController();
  const printEvent = (body: object): void =>
    print(terminal.stdout, jsonLine({ time: new Date(site.clock.now()).toISOString(), ...body }));
  let hasBegun = false;

  const io: ExecuteIo = {
    emit: (event) => display.handle(event),
    stop: stopping.signal,
    confirm: questions && ((question) => questions.confirm(question)),
    choose: display.choices?.choose,
    onReplan: call.checkPlan,
    onPlan(plan) {
      call.checkPlan(plan);
      const isFinal = plan.steps.length === 0 || blockersOf(plan).length > 0;
      const stream = json ? terminal.stderr : terminal.stdout;
      return display.screen.suspend(async () => {
        if (json && isFinal) printEvent({ type: "plan", plan });
        if (!json || isFinal || !options.yes)
          print(stream, `${formatPlan(plan, styleFor(stream, terminal.env), options).trimEnd()}\n\n`);
      });
    },
    async approve(plan) {
      const changing = plural(new Set(plan.steps.map(({ host }) => host)).size, "host");
      const question = plan.resumes ? "Go on with that run?" : `Go ahead, on ${changing}?`;
      const stream = json ? terminal.stderr : terminal.stdout;
      if (questions && !options.yes)
        await display.screen.suspend(async () =>
          print(stream, `${formatRecap(plan, styleFor(stream, terminal.env))}\n`),
        );
      if (!(await isApproved(options, questions, question))) return false;
      await display.goLive(() => site.clock.now());
      hasBegun = true;
      return true;
    },
  };

  const unsubscribe = handleSignals(call, display, stopping, () => hasBegun);
  try {
    const { confirmEach, reason } = options;
    const whole = { ...request, command, reason, backupDir: files.directory, confirmEach, deadline };
    const summary = await execute(site, whole, io).finally(() => display.close());
    if (summary) conclude(call, summary, display, files);
    return summary?.exitCode ?? ExitCode.done;
  } catch (error) {
    if (json) printEvent(errorEvent(error));
    // The plan has just shown each blocker in full.
    if (error instanceof PlanBlockedError && terminal.stderr.isTTY) throw new BlockedError(error.message);
    throw error;
  } finally {
    unsubscribe();
  }
}
