import { loadPlaybook } from "../app/load-playbook.js";
import { parseFault } from "../app/rehearse/faults.js";
import { type RehearsalInput, readRehearsalInput, rehearse } from "../app/rehearse/rehearse.js";
import { blockersOf } from "../plan/prepare.js";
import { ExitCode } from "../util/errors.js";
import { printable } from "../util/text.js";
import { releasesOf, withSite } from "./access.js";
import type { RunOptions } from "./options.js";
import { refuseOverwriting } from "./overwriting.js";
import { openSavedPlan, planRequestOf, playbookDirs, requireReviewable } from "./request.js";
import { RunDisplay } from "./run-display.js";
import { RunFiles } from "./run-files.js";
import { print, type Terminal } from "./terminal.js";
import { requireTarget } from "./versions.js";
import { errorEvent } from "./view/error.js";
import { jsonLine } from "./view/outlet.js";
import { formatPlan } from "./view/plan.js";
import { formatRehearsal } from "./view/rehearsal.js";
import { renderReport } from "./view/report.js";
import { styleFor } from "./view/style.js";

/** The real hosts are let go before the rehearsal begins. */
async function whatToRehearse(terminal: Terminal, options: RunOptions, name: string): Promise<RehearsalInput> {
  requireReviewable(name, "rehearsed");
  if (options.plan !== undefined) {
    refuseOverwriting(options, options.inventory ?? []);
    const { plan, copy, choices } = openSavedPlan(options.plan, options).saved;
    return {
      plan,
      copy,
      releases: releasesOf(options),
      keepEdits: choices.keepEdits,
      everyMinor: !choices.skipsMinors,
    };
  }
  refuseOverwriting(options, options.with ?? []);
  const request = planRequestOf(loadPlaybook(name), options);
  return withSite(terminal, { ...options, ...playbookDirs(request) }, async (site) =>
    readRehearsalInput(site, await requireTarget(site, request)),
  );
}

function printEvent({ stdout }: Terminal, body: object): void {
  print(stdout, jsonLine({ time: new Date().toISOString(), ...body }));
}

async function rehearseAndShow(terminal: Terminal, options: RunOptions, name: string): Promise<number> {
  const { json = false, verbose = false } = options;
  const faults = (options.fault ?? []).map(parseFault);
  const input = await whatToRehearse(terminal, options, name);
  const { plan } = input;
  const files = new RunFiles("rehearsal", options, terminal.env);
  const display = new RunDisplay(terminal, json, files);
  const emit = display.handle.bind(display);
  const rehearsal = await rehearse({ ...input, faults }, emit).finally(() => display.close());
  const stream = json ? terminal.stderr : terminal.stdout;
  const style = styleFor(stream, terminal.env);
  const blockers = blockersOf(plan);
  const verdict = blockers.length > 0 ? ExitCode.blocked : ExitCode.done;
  if (!rehearsal) {
    if (json) printEvent(terminal, { type: "plan", plan });
    print(stream, formatPlan(plan, style, options));
    return verdict;
  }

  const { summary, availability } = rehearsal;
  const { outcome, seconds: estimatedSeconds, failure: stuck, putOff } = summary;
  const result = { type: "rehearsal-finished", outcome, estimatedSeconds, stuck, putOff, blockers, availability };
  if (json) printEvent(terminal, { time: display.events.at(-1)?.time, ...result });
  print(stream, `\n${formatRehearsal(plan, rehearsal, style, verbose)}`);
  files.prepare({ withLog: false });
  files.writeReport(renderReport(display.events, { rehearsal: { availability } }));
  print(stream, printable(`\n  Report  ${files.report}`));
  return outcome === "done" ? verdict : ExitCode.failed;
}

export function rehearseCommand(terminal: Terminal, options: RunOptions, name: string): Promise<number> {
  return rehearseAndShow(terminal, options, name).catch((error: unknown) => {
    if (options.json) printEvent(terminal, errorEvent(error));
    throw error;
  });
}
