import { abort } from "../app/abort.js";
import type { Survey } from "../survey/types.js";
import { ExitCode, InputError, InterruptedError } from "../util/errors.js";
import { listOf, printable } from "../util/text.js";
import { withSite } from "./access.js";
import type { RunOptions } from "./options.js";
import { isApproved, print, type Terminal } from "./terminal.js";
import { jsonLine } from "./view/outlet.js";
import { PlainView } from "./view/plain.js";
import { styleFor } from "./view/style.js";
import { stoppedAt } from "./view/words.js";

function describe(run: Survey["unfinished"]): string {
  if (!run) return "No run is unfinished, but nodes carry kuberoll's cordon or taint.";
  return `${run.startedBy} began \`${run.command}\` at ${run.startedAt}. ${stoppedAt(run.inProgress)}${run.reason ? `\nIts reason: ${run.reason}` : ""}`;
}

export function abortCommand(terminal: Terminal, options: RunOptions): Promise<number> {
  const { stdout, stderr, env } = terminal;
  const tell = (text: string): void => print(options.json ? stderr : stdout, printable(text));
  if (options.limit !== undefined)
    throw new InputError("abort gives up the whole run, so --limit has no meaning for it", {
      fix: "Leave --limit out.",
    });
  return withSite(terminal, options, async (site, questions) => {
    const view = new PlainView(stderr, styleFor(stderr, env));
    async function decide(run: Survey["unfinished"]): Promise<boolean> {
      tell(describe(run));
      if (options.dryRun) return false;
      if (await isApproved(options, questions, "Give it up, and uncordon what it cordoned?")) return true;
      throw new InterruptedError("Not confirmed, so nothing was changed");
    }
    const result = await abort(site, { emit: (event) => view.handle(event) }, decide, options.reason).finally(() =>
      view.close(),
    );
    const { aborted, uncordoned, notes } = result;
    const done = [aborted && "The run is given up.", uncordoned.length > 0 && `Uncordoned: ${listOf(uncordoned, 20)}.`];
    if (options.json) print(stdout, jsonLine(result));
    else tell([...(options.dryRun ? [] : done.filter(Boolean)), ...notes].join("\n"));
    return ExitCode.done;
  });
}
