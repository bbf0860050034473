import { listHistory } from "../app/history.js";
import { ExitCode, InputError } from "../util/errors.js";
import { withSite } from "./access.js";
import type { AccessOptions } from "./options.js";
import { printResult, type Terminal } from "./terminal.js";
import { formatHistory } from "./view/history.js";

export function historyCommand(terminal: Terminal, options: AccessOptions): Promise<number> {
  if (options.limit !== undefined)
    throw new InputError("The history is the whole cluster's, so --limit has no meaning for it", {
      fix: "Leave --limit out.",
    });
  return withSite(terminal, options, async (site) => {
    printResult(terminal, options, await listHistory(site), formatHistory);
    return ExitCode.done;
  });
}
