import { checkMembership } from "../checks/membership.js";
import type { Site } from "../host/backend.js";
import { ApiReader } from "../kube/client.js";
import { LiveCluster } from "../kube/live-cluster.js";
import { readRunState } from "../survey/read-run.js";
import { statusOf } from "../survey/status.js";
import { reachedControlPlanes, surveyCluster } from "../survey/survey.js";
import type { Survey } from "../survey/types.js";
import { systemClock } from "../util/clock.js";
import { BlockedError, ExitCode } from "../util/errors.js";
import { maskSecrets } from "../util/mask.js";
import type { AccessOptions } from "./options.js";
import { print, type Terminal } from "./terminal.js";
import { jsonLine } from "./view/json-lines.js";
import { formatStatus } from "./view/status.js";
import { styleFor } from "./view/style.js";
import { withSite } from "./with-site.js";

/** What makes the picture itself wrong or incomplete, as opposed to showing an ailing cluster. */
function refuseBadInventory(survey: Survey): void {
  const blockers = checkMembership(survey).filter(({ severity }) => severity === "blocker");
  if (blockers.length === 0) return;
  throw new BlockedError("This is not the whole picture of the cluster", {
    details: blockers.slice(0, 20).map(({ message }) => message),
    fix: blockers[0]?.fix,
  });
}

async function watch(terminal: Terminal, site: Site, survey: Survey, json: boolean): Promise<void> {
  const { watchCluster } = await import("./view/watch.js");
  const controlPlanes = reachedControlPlanes(site, survey);
  if (controlPlanes.length === 0) refuseBadInventory(survey);
  // A person watches in real time, even if the hosts' time is virtual.
  const clock = systemClock;
  const cluster = new LiveCluster(new ApiReader(controlPlanes), clock);
  const stopping = new AbortController();
  const unsubscribe = terminal.onSignal(() => stopping.abort());
  terminal.stdout.once("error", () => stopping.abort());
  const stopLooking = terminal.onLostReader?.(() => stopping.abort());
  cluster.start();
  try {
    const { stdout: stream, env } = terminal;
    await watchCluster({
      cluster,
      clock,
      readRun: () => readRunState(controlPlanes),
      stream,
      style: styleFor(stream, env),
      json,
      stop: stopping.signal,
    });
  } finally {
    cluster.stop();
    unsubscribe();
    stopLooking?.();
  }
}

export function statusCommand(terminal: Terminal, options: AccessOptions & { watch?: boolean }): Promise<number> {
  return withSite(terminal, options, async (site) => {
    const survey = await surveyCluster(site, { limit: options.limit, depth: "system", glance: true });
    if (options.watch) {
      await watch(terminal, site, survey, options.json === true);
      return ExitCode.done;
    }
    const status = maskSecrets(statusOf(survey), site.inventory.secrets());
    print(
      terminal.stdout,
      options.json ? jsonLine(status) : formatStatus(status, styleFor(terminal.stdout, terminal.env), options),
    );
    refuseBadInventory(survey);
    return ExitCode.done;
  });
}
