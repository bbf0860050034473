import { dirname } from "node:path";
import { planRun } from "../app/execute.js";
import { parseFault } from "../app/rehearse/faults.js";
import { type RehearsalInput, rehearse } from "../app/rehearse/rehearse.js";
import { loadPlaybook } from "../plan/playbook/load.js";
import { blockersOf, wantedVersion } from "../plan/prepare.js";
import { copyCluster } from "../plan/saved/copy.js";
import { ExitCode, KuberollError, messageOf } from "../util/errors.js";
import { printable } from "../util/text.js";
import type { RunOptions } from "./options.js";
import { refuseOverwriting } from "./overwriting.js";
import { planRequestOf, withTarget } from "./request.js";
import { RunDisplay } from "./run-display.js";
import { prepareRunFiles, runFilesFor, writeReport } from "./run-files.js";
import { openSavedPlan } from "./saved-plan.js";
import { print, type Terminal } from "./terminal.js";
import { jsonLine } from "./view/json-lines.js";
import { formatPlan } from "./view/plan.js";
import { formatRehearsal } from "./view/rehearsal.js";
import { styleFor } from "./view/style.js";
import { withSite } from "./with-site.js";

export interface RehearseOptions extends RunOptions {
  fault?: string[];
}

/** The real hosts are let go before the rehearsal begins. */
async function whatToRehearse(terminal: Terminal, options: RehearseOptions): Promise<RehearsalInput> {
  if (options.plan !== undefined) {
    refuseOverwriting(options, options.inventory ?? []);
    const { plan, copy, choices } = openSavedPlan(options.plan, options);
    return { plan, copy, keepEdits: choices.keepEdits };
  }
  const request = planRequestOf(loadPlaybook("upgrade"), options);
  if (request.to !== undefined) wantedVersion(request);
  return withSite(terminal, options, async (site) => {
    const prepared = await planRun(site, withTarget(request, site.inventory));
    return { plan: prepared.plan, copy: copyCluster(prepared, site.inventory), keepEdits: options.keepEdits };
  });
}

function printEvent({ stdout }: Terminal, body: object): void {
  print(stdout, jsonLine({ time: new Date().toISOString(), ...body }));
}

async function rehearseAndShow(terminal: Terminal, options: RehearseOptions): Promise<number> {
  const { json = false, verbose = false } = options;
  const faults = (options.fault ?? []).map(parseFault);
  const input = await whatToRehearse(terminal, options);
  const { plan } = input;
  const display = new RunDisplay(terminal, json, undefined);
  const rehearsal = await rehearse({ ...input, faults }, (event) => display.handle(event)).finally(() =>
    display.close(),
  );
  const stream = json ? terminal.stderr : terminal.stdout;
  const style = styleFor(stream, terminal.env);
  const blockers = blockersOf(plan);
  if (!rehearsal) {
    if (json) printEvent(terminal, { type: "plan", plan });
    print(stream, formatPlan(plan, style, options));
    return blockers.length > 0 ? ExitCode.blocked : ExitCode.done;
  }

  const { summary, availability } = rehearsal;
  if (json) {
    const { outcome, seconds: estimatedSeconds, failure: stuck } = summary;
    const time = display.events.at(-1)?.time;
    printEvent(terminal, {
      time,
      type: "rehearsal-finished",
      outcome,
      estimatedSeconds,
      stuck,
      blockers,
      availability,
    });
  }
  print(stream, `\n${formatRehearsal(plan, rehearsal, style, verbose)}`);
  const files = runFilesFor("rehearsal", options, terminal.env);
  prepareRunFiles(options.report === undefined ? files : { ...files, directory: dirname(files.report) });
  await writeReport(files.report, display.events, { rehearsal: { availability } });
  print(stream, printable(`\n  Report  ${files.report}`));
  if (summary.outcome !== "done") return ExitCode.failed;
  return blockers.length > 0 ? ExitCode.blocked : ExitCode.done;
}

export async function rehearseCommand(terminal: Terminal, options: RehearseOptions): Promise<number> {
  try {
    return await rehearseAndShow(terminal, options);
  } catch (error) {
    const known = error instanceof KuberollError && {
      details: error.details,
      fix: error.fix,
      exitCode: error.exitCode,
    };
    if (options.json) printEvent(terminal, { type: "error", message: messageOf(error), ...known });
    throw error;
  }
}
