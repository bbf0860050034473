import { openWatch, showStatus } from "../app/status.js";
import type { ClusterWatch } from "../app/watch.js";
import { ExitCode } from "../util/errors.js";
import { withSite } from "./access.js";
import type { AccessOptions } from "./options.js";
import { printResult, type Terminal } from "./terminal.js";
import { formatStatus } from "./view/status.js";
import { styleFor } from "./view/style.js";
import { showWatch } from "./view/watch.js";

/** Until a signal comes, or nobody reads any more. */
async function follow(terminal: Terminal, watch: ClusterWatch, json: boolean): Promise<void> {
  const { stdout, env } = terminal;
  const stopping = new AbortController();
  const stop = (): void => stopping.abort();
  const subscriptions = [terminal.onSignal(stop), terminal.onLostReader?.(stop)];
  stdout.once("error", stop);
  try {
    await showWatch(watch, stdout, styleFor(stdout, env), json, stopping.signal);
  } finally {
    for (const unsubscribe of subscriptions) unsubscribe?.();
  }
}

export function statusCommand(terminal: Terminal, options: AccessOptions): Promise<number> {
  const { limit, json = false } = options;
  return withSite(terminal, options, async (site) => {
    if (options.watch) await follow(terminal, await openWatch(site, limit), json);
    else await showStatus(site, limit, (status) => printResult(terminal, options, status, formatStatus));
    return ExitCode.done;
  });
}
