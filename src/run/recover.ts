import type { HostContext } from "../steps/context.js";
import { stoppedIn } from "../steps/index.js";
import { HOSTS_AT_ONCE, reachedHosts } from "../survey/contact.js";
import { playsBegunOn } from "../survey/journal.js";
import type { Member, Survey } from "../survey/types.js";
import { mapLimited } from "../util/collections.js";
import { InterruptedError } from "../util/errors.js";
import type { Control } from "./context.js";
import { followJob } from "./jobs.js";
import { leftoverContext } from "./step-context.js";

function runningJobs({ facts }: Member): string[] {
  // A playbook's own command is picked up by its task.
  return facts?.jobs.filter(({ id, running }) => running && !id.startsWith("shell-")).map(({ id }) => id) ?? [];
}

export function needsRecovery(survey: Survey): boolean {
  return survey.unfinished !== undefined || survey.members.some((member) => runningJobs(member).length > 0);
}

async function followEarlierJob(
  { emit }: Control,
  context: HostContext,
  id: string,
  mustStop: () => boolean,
): Promise<void> {
  const { host, hostName } = context;
  context.notice("info", `Picking up ${id.replace(/-[0-9a-f]+$/, "")}, which an earlier run left at work.`);
  context.emit({ type: "waiting", reason: "the earlier run's job to end" });
  function stopIfAsked(): void {
    if (mustStop()) throw new InterruptedError(`${hostName}: stopped while an earlier job was at work`);
  }
  await followJob(host, id, (line) => emit({ type: "output", host: hostName, line }), stopIfAsked);
}

/** Lets the jobs of an earlier run end, then asks the step that each host was in to repair what it left half done. */
export async function recover(control: Control, survey: Survey, needsApi: boolean, stop?: AbortSignal): Promise<void> {
  const mustStop = (): boolean => stop?.aborted === true;
  const { unfinished } = survey;
  // The survey is older than the lock, so another run may have replaced this journal since.
  const journal = {
    entries: unfinished?.entries ?? new Map(),
    update: () => Promise.reject(new Error("A step cannot write to the journal during recovery")),
  };
  const jobs = new Map(survey.members.map((member) => [member.name, runningJobs(member)]));
  const affected = reachedHosts(survey).filter((name) => jobs.get(name)?.length || stoppedIn(survey, name)?.recover);
  const failures = await mapLimited(affected, HOSTS_AT_ONCE, async (hostName) => {
    const context = leftoverContext(control, journal, survey, {
      hostName,
      play: playsBegunOn(unfinished, hostName)[0],
      mustStop,
    });
    try {
      for (const id of jobs.get(hostName) ?? []) await followEarlierJob(control, context, id, mustStop);
      await stoppedIn(survey, hostName)?.recover?.(context);
      return [];
    } catch (error) {
      return [error];
    }
  });
  const [failure] = failures.flat();
  if (failure) throw failure;
  if (!needsApi) return;
  await control
    .tools({ settings: control.settings, mustStop })
    .waitUntil(() => undefined, { fix: "See `kuberoll status`, and the kubelet's journal on a control plane." });
}
