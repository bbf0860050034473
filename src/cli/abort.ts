import { surveyWhenFree } from "../app/execute.js";
import { type AbortResult, abortRun, hasAnythingToAbort, nothingToAbort, wouldAbort } from "../run/abort.js";
import type { RunIo } from "../run/events.js";
import { reachedControlPlanes } from "../survey/survey.js";
import type { Survey } from "../survey/types.js";
import { BlockedError, ExitCode, InputError, InterruptedError } from "../util/errors.js";
import { listOf, printable } from "../util/text.js";
import type { RunOptions } from "./options.js";
import { print, type Terminal } from "./terminal.js";
import { jsonLine } from "./view/json-lines.js";
import { plainView } from "./view/plain.js";
import { styleFor } from "./view/style.js";
import { withSite } from "./with-site.js";

function describeUnfinished({ unfinished }: Survey): string {
  if (!unfinished) return "No run is unfinished, but nodes carry kuberoll's cordon or taint.";
  const stops = unfinished.inProgress.map(({ host, step }) => `${step} on ${host}`);
  return `${unfinished.startedBy} began \`${unfinished.command}\` at ${unfinished.startedAt}. It stopped ${stops.length > 0 ? `at ${listOf(stops)}` : "between nodes"}.`;
}

function describeResult({ aborted, uncordoned, notes }: AbortResult): string[] {
  return [
    ...(aborted ? ["The run is given up."] : []),
    ...(uncordoned.length > 0 ? [`Uncordoned: ${listOf(uncordoned, 20)}.`] : []),
    ...notes,
  ];
}

export function abortCommand(terminal: Terminal, options: RunOptions): Promise<number> {
  if (options.limit !== undefined)
    throw new InputError("abort gives up the whole run, so --limit has no meaning for it", {
      fix: "Leave --limit out.",
    });
  return withSite(terminal, options, async (site, questions) => {
    const view = plainView(terminal.stderr, styleFor(terminal.stderr, terminal.env));
    const io: RunIo = { emit: (event) => view.handle(event) };
    const tell = (lines: string[]): void =>
      print(options.json ? terminal.stderr : terminal.stdout, printable(lines.join("\n")));
    const survey = await surveyWhenFree(site, undefined, io);
    if (reachedControlPlanes(site, survey).length === 0) {
      throw new BlockedError("No control plane could be reached", {
        details: survey.contacts.flatMap(({ failure }) => failure?.message ?? []).slice(0, 20),
        fix: "Bring one back, then try again.",
      });
    }

    let result = nothingToAbort(survey);
    if (hasAnythingToAbort(survey)) {
      tell([describeUnfinished(survey)]);
      if (options.dryRun) {
        const result = wouldAbort(survey);
        if (options.json) print(terminal.stdout, jsonLine(result));
        else tell(result.notes);
        return ExitCode.done;
      }
      if (!options.yes && !questions)
        throw new InputError("There is no terminal to ask, so nothing was changed", { fix: "Add --yes." });
      if (!options.yes && !(await questions?.confirm("Give it up, and uncordon what it cordoned?")))
        throw new InterruptedError("Not confirmed, so nothing was changed");
      result = await abortRun(site, survey, io);
    }
    await view.close();
    if (options.json) print(terminal.stdout, jsonLine(result));
    else tell(describeResult(result));
    return ExitCode.done;
  });
}
