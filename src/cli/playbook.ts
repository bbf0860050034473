import { planRun } from "../app/execute.js";
import { writePatchesDir } from "../app/patches-dir.js";
import type { Site } from "../host/backend.js";
import { loadPlaybook } from "../plan/playbook/load.js";
import { blockersOf, wantedVersion } from "../plan/prepare.js";
import type { PlanRequest } from "../plan/request.js";
import type { Plan } from "../plan/types.js";
import { ExitCode } from "../util/errors.js";
import { plural, printable } from "../util/text.js";
import { commandText } from "./command-text.js";
import type { RunOptions } from "./options.js";
import { refuseOverwriting } from "./overwriting.js";
import { planRequestOf, withTarget } from "./request.js";
import { print, type Terminal } from "./terminal.js";
import { jsonLine } from "./view/json-lines.js";
import { formatPlan } from "./view/plan.js";
import { styleFor } from "./view/style.js";
import { withSite } from "./with-site.js";

async function showPlan(
  terminal: Terminal,
  site: Site,
  request: PlanRequest,
  options: RunOptions,
  checkPlan: (plan: Plan) => void,
): Promise<number> {
  const prepared = await planRun(site, request);
  const { plan, survey } = prepared;
  checkPlan(plan);
  print(
    terminal.stdout,
    options.json ? jsonLine(plan) : formatPlan(plan, styleFor(terminal.stdout, terminal.env), options),
  );
  if (options.out !== undefined) {
    (await import("./saved-plan.js")).savePlan(options.out, prepared, site.inventory, request, options);
    print(terminal.stderr, printable(`Saved the plan as ${options.out}.`));
  }
  if (options.writePatches !== undefined) {
    const written = writePatchesDir(options.writePatches, survey, plan.path);
    print(
      terminal.stderr,
      printable(
        written.length > 0
          ? `Wrote ${plural(written.length, "patch", "patches")}:\n  ${written.join("\n  ")}`
          : "There is no edit to write a patch for.",
      ),
    );
  }
  return blockersOf(plan).length > 0 ? ExitCode.blocked : ExitCode.done;
}

/** `plan`, `upgrade` and `run` are one command, with or without the doing. */
export async function playbookCommand(terminal: Terminal, playbookName: string, given: RunOptions): Promise<number> {
  const saved =
    given.plan === undefined ? undefined : new (await import("./saved-plan.js")).FollowedPlan(given.plan, given);
  const options = saved?.options ?? given;
  const asked = planRequestOf(loadPlaybook(playbookName), options);
  refuseOverwriting(options, [playbookName]);
  const pinned = saved?.pin(asked) ?? asked;
  if (pinned.to !== undefined) wantedVersion(pinned);
  return withSite(terminal, { ...options, playbookDir: asked.playbook.directory }, async (site, questions) => {
    const request = withTarget(pinned, site.inventory);
    const checkPlan = (plan: Plan): void => saved?.check(plan, site.inventory);
    if (options.dryRun || options.check) return showPlan(terminal, site, request, options, checkPlan);
    const { runAndShow } = await import("./run.js");
    return runAndShow({
      terminal,
      site,
      questions,
      options,
      request,
      checkPlan,
      command: commandText(playbookName, saved ? given : { ...given, to: request.to }),
    });
  }).catch((error: unknown) => {
    throw saved?.explain(error) ?? error;
  });
}
