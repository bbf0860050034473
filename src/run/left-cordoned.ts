import { isOurCordon, keepBaseline } from "../kube/marks.js";
import type { NodeBaseline } from "../kube/node-health.js";
import { StepError } from "../steps/step-error.js";
import { HOSTS_AT_ONCE } from "../survey/contact.js";
import { recordedOn } from "../survey/journal.js";
import { BASELINE } from "../survey/journal-entries.js";
import type { Member, Survey } from "../survey/types.js";
import { mapLimited } from "../util/collections.js";
import { SECOND } from "../util/duration.js";
import type { Control, ToolOptions } from "./context.js";
import type { NodeWatch } from "./node-watch.js";

/** A node that is well needs seconds. One that is not should not hold up a command that has other work. */
const BRIEF_TIMEOUT_MS = 45 * SECOND;

/** Returns why the node may not go back into service, if it may not. */
export async function judgeBriefly(
  control: Control,
  watch: NodeWatch,
  member: Member,
  baseline: NodeBaseline | undefined,
  mustStop: () => boolean,
  { reconnectTimeoutMs }: ToolOptions["settings"] = control.settings,
): Promise<StepError | undefined> {
  const settings = { reconnectTimeoutMs, readyTimeoutMs: BRIEF_TIMEOUT_MS };
  try {
    return void (await watch.awaitReturn(
      control.tools({ hostName: member.name, settings, mustStop }),
      member,
      baseline,
    ));
  } catch (error) {
    if (error instanceof StepError) return error;
    throw error;
  }
}

/** Judges those of `members` that have kuberoll's cordon. Returns the ones that must keep it, by Node, with the reason. */
export async function findUnfit(
  control: Control,
  watch: NodeWatch,
  { unfinished }: Survey,
  members: readonly Member[],
  mustStop: () => boolean,
): Promise<Map<string, string>> {
  const cordoned = members.filter(({ nodeName }) => {
    const node = control.cluster.node(nodeName);
    return node && isOurCordon(node);
  });
  const { api } = control.tools({ settings: control.settings, mustStop });
  const verdicts = await mapLimited(cordoned, HOSTS_AT_ONCE, async (member): Promise<[string, string][]> => {
    const baseline = recordedOn(unfinished, member.name, BASELINE);
    const sickness = await judgeBriefly(control, watch, member, baseline, mustStop);
    if (!sickness) return [];
    if (baseline) await keepBaseline(api, member.nodeName, baseline);
    const reason = sickness.message.replace(`${member.name}: `, "");
    return [[member.nodeName, `${member.name} is not healthy, so it stays cordoned: kuberoll ${reason}.`]];
  });
  return new Map(verdicts.flat());
}
