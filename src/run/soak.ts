import { isReplicated } from "../kube/objects.js";
import type { HostPlay } from "../plan/schedule-types.js";
import { workloadsReady } from "../steps/gates/workloads.js";
import { EVICTED, excusedPods } from "../steps/node/shared.js";
import type { Member } from "../survey/types.js";
import { sleep } from "../util/clock.js";
import { formatDuration } from "../util/duration.js";
import { InterruptedError } from "../util/errors.js";
import type { Run } from "./context.js";

/** Lets a finished node run for a while, then asks for its health again. */
export async function soak(run: Run, { key, settings }: HostPlay, member: Member): Promise<void> {
  const { cluster, site, halt } = run;
  const tools = run.tools({ hostName: member.name, settings, mustStop: () => halt.signal.aborted });
  const { api, waitUntil } = tools;
  run.emit({
    type: "waiting",
    host: member.name,
    reason: `its soak time of ${formatDuration(settings.soakMs)} to pass`,
  });
  await sleep(site.clock, settings.soakMs, halt.signal);
  if (halt.signal.aborted) throw new InterruptedError(`${member.name}: stopped during its soak time`);

  const workloads = Object.values(EVICTED.of(key).in(run.journal) ?? {}).filter(isReplicated);
  const awaitedWorkload = workloadsReady({
    cluster,
    api,
    clock: site.clock,
    workloads,
    excused: excusedPods(cluster, run.drains.displaced, member),
  });
  await run.watch.awaitFinished(tools, member);
  await waitUntil(awaitedWorkload, {
    fix: `It was ready before the soak time of ${member.name}, and is not now. Find out why before going on.`,
  });
}
