import { NoteKey, type Turn } from "../plan/schedule-types.js";
import { type Evicted, isReplicated, workloadsReady } from "../steps/gates/workloads.js";
import { EVICTED_NOTE, excusedPods } from "../steps/node/node-state.js";
import type { Member } from "../survey/types.js";
import { sleep } from "../util/clock.js";
import { formatDuration } from "../util/duration.js";
import { InterruptedError } from "../util/errors.js";
import type { Run, Tools } from "./context.js";

/** Lets a finished node run for a while, then asks for its health again. */
export async function soak(run: Run, tools: Tools, { key, settings }: Turn, member: Member): Promise<void> {
  const { cluster, site, halt } = run;
  const { api, waitUntil } = tools;
  run.emit({
    type: "waiting",
    host: member.name,
    reason: `its soak time of ${formatDuration(settings.soakMs)} to pass`,
  });
  await sleep(site.clock, settings.soakMs, halt.signal);
  if (halt.signal.aborted) throw new InterruptedError(`${member.name}: stopped during its soak time`);

  const notes = run.journal.notes(NoteKey.turnNotes(key));
  const workloads = Object.values(notes.get<Record<string, Evicted>>(EVICTED_NOTE) ?? {}).filter(isReplicated);
  const awaitedWorkload = workloadsReady({
    cluster,
    api,
    clock: site.clock,
    workloads,
    excused: excusedPods(cluster, run.displaced, member),
  });
  await run.watch.awaitFinished(tools, member);
  await waitUntil(awaitedWorkload, {
    fix: `It was ready before the soak time of ${member.name}, and is not now. Find out why before going on.`,
  });
}
