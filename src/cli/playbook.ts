import { loadPlaybook } from "../app/load-playbook.js";
import { writePatchesDir } from "../app/patches-dir.js";
import { planRun } from "../app/plan.js";
import { savePlan } from "../app/saved-plan.js";
import { blockersOf } from "../plan/prepare.js";
import { NoTargetError } from "../plan/request.js";
import { localFilesOf } from "../plan/schedule-types.js";
import type { Plan } from "../plan/types.js";
import { ExitCode, InputError } from "../util/errors.js";
import { plural, printable } from "../util/text.js";
import { withSite } from "./access.js";
import { commandText } from "./command-text.js";
import type { RunOptions } from "./options.js";
import { refuseOverwriting } from "./overwriting.js";
import { openSavedPlan, optionsOf, planRequestOf, playbookDirs, requireReviewable } from "./request.js";
import type { RunCall } from "./run.js";
import { print, printResult, type Terminal } from "./terminal.js";
import { requireTarget } from "./versions.js";
import { errorEvent } from "./view/error.js";
import { jsonLine } from "./view/outlet.js";
import { formatPlan } from "./view/plan.js";
import { planMarkdown } from "./view/plan-markdown.js";

async function showPlan({ terminal, site, request, options, checkPlan }: RunCall): Promise<number> {
  const prepared = await planRun(site, request);
  const { plan, survey } = prepared;
  checkPlan(plan);
  printResult(terminal, options, plan, options.markdown ? planMarkdown : formatPlan);
  if (options.out !== undefined) {
    refuseOverwriting(options, localFilesOf(prepared.schedule));
    savePlan(options.out, prepared, site.inventory, request, options);
    print(terminal.stderr, printable(`Saved the plan as ${options.out}.`));
  }
  if (options.writePatches !== undefined) {
    const written = writePatchesDir(options.writePatches, survey, plan.path);
    const list = [`Wrote ${plural(written.length, "patch", "patches")}:`, ...written].join("\n  ");
    print(terminal.stderr, written.length > 0 ? printable(list) : "There is no edit to write a patch for.");
  }
  return blockersOf(plan).length > 0 ? ExitCode.blocked : ExitCode.done;
}

/** `plan`, `upgrade` and `run` are one command, with or without the doing. */
export async function playbookCommand(terminal: Terminal, given: RunOptions, name: string): Promise<number> {
  if (given.markdown && !given.dryRun && !given.check)
    throw new InputError("--markdown prints a plan, and not a run", { fix: "Add --dry-run, or leave --markdown out." });
  if (given.out !== undefined) requireReviewable(name, "saved");
  if (given.out !== undefined && !given.dryRun && !given.check)
    throw new InputError("--out saves a plan, and does not run it", { fix: "Add --dry-run, or leave --out out." });
  const saved = given.plan === undefined ? undefined : openSavedPlan(given.plan, given);
  saved?.requirePlaybook(name);
  const options = saved ? optionsOf(saved, given) : given;
  const asked = planRequestOf(loadPlaybook(name), options);
  refuseOverwriting(options, [name, ...(options.with ?? [])]);
  const pinned = saved?.pin(asked) ?? asked;
  return withSite(terminal, { ...options, ...playbookDirs(asked) }, async (site, questions) => {
    const isDry = options.dryRun || options.check;
    const request = await requireTarget(site, pinned).catch((error: unknown) => {
      const time = new Date(site.clock.now()).toISOString();
      if (options.json && !isDry && error instanceof NoTargetError)
        print(terminal.stdout, jsonLine({ time, ...errorEvent(error) }));
      throw error;
    });
    const checkPlan = (plan: Plan): void => saved?.check(plan, site.inventory, request);
    const call = { terminal, site, questions, options, request, checkPlan };
    if (isDry) return showPlan(call);
    const { runAndShow } = await import("./run.js");
    return runAndShow(call, commandText(name, saved ? given : { ...given, to: request.to }));
  }).catch((error: unknown) => {
    throw saved?.explain(error) ?? error;
  });
}
