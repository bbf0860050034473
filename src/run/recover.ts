import { reviveControlPlane } from "../steps/upgrade/revive.js";
import { HOSTS_AT_ONCE } from "../survey/contact.js";
import type { Member, Survey } from "../survey/types.js";
import { movedAwayByRun } from "../survey/unfinished.js";
import { mapLimited } from "../util/collections.js";
import { HOUR, SECOND } from "../util/duration.js";
import { InterruptedError } from "../util/errors.js";
import type { Control } from "./context.js";
import { followJob } from "./jobs.js";

function runningJobs({ facts }: Member): string[] {
  // A playbook's own command is picked up by its task.
  return facts?.jobs.filter(({ id, running }) => running && !id.startsWith("shell-")).map(({ id }) => id) ?? [];
}

export function needsRecovery(survey: Survey): boolean {
  return survey.unfinished !== undefined || survey.members.some((member) => runningJobs(member).length > 0);
}

/** Lets the jobs of an earlier run end, and brings back a control plane that an interrupted kubeadm left down. */
export async function recover(
  control: Control,
  survey: Survey,
  needsApi: boolean,
  stop: AbortSignal | undefined,
): Promise<void> {
  const { settings, emit } = control;
  const mustStop = (): boolean => stop?.aborted === true;
  const atKubeadm = new Set(
    survey.unfinished?.inProgress.filter(({ step }) => step === "kubeadm_upgrade").map(({ host }) => host),
  );
  const affected = survey.members.filter(
    (member) => member.facts && (runningJobs(member).length > 0 || atKubeadm.has(member.name)),
  );
  const failures = await mapLimited(affected, HOSTS_AT_ONCE, async (member) => {
    const { name } = member;
    const tools = control.tools({ hostName: name, settings, mustStop });
    const host = tools.host(name);
    try {
      for (const id of runningJobs(member)) {
        emit({
          type: "notice",
          level: "info",
          host: name,
          message: `Picking up ${id.replace(/-[0-9a-f]+$/, "")}, which an earlier run left at work.`,
        });
        emit({ type: "waiting", host: name, reason: "the earlier run's job to end" });
        await followJob(
          host,
          id,
          (line) => emit({ type: "output", host: name, line }),
          () => {
            if (mustStop()) throw new InterruptedError(`${name}: stopped while an earlier job was at work`);
          },
        );
      }
      if (!member.isControlPlane) return [];
      await tools.waitUntil(
        async () => ((await host.facts()).node?.kubeadmRunning ? "a kubeadm that is running to end" : undefined),
        { pollMs: 2 * SECOND, timeoutMs: HOUR },
      );
      const jobs = member.facts?.jobs ?? [];
      await reviveControlPlane({ host, emit, waitUntil: tools.waitUntil }, (node) =>
        movedAwayByRun(host, { node, jobs }, survey.unfinished),
      );
      return [];
    } catch (error) {
      return [error];
    }
  });
  const [failure] = failures.flat();
  if (failure) throw failure;
  if (!needsApi) return;
  await control
    .tools({ settings, mustStop })
    .waitUntil(() => undefined, { fix: "See `kuberoll status`, and the kubelet's journal on a control plane." });
}
