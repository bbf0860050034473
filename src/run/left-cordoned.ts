import { isOurCordon, keepBaseline } from "../kube/marks.js";
import type { NodeBaseline } from "../steps/gates/node-health.js";
import { BASELINE_NOTE } from "../steps/node/node-state.js";
import { StepError } from "../steps/step.js";
import { HOSTS_AT_ONCE } from "../survey/contact.js";
import type { Member, Survey } from "../survey/types.js";
import { turnNote } from "../survey/unfinished.js";
import { mapLimited } from "../util/collections.js";
import { SECOND } from "../util/duration.js";
import type { Control } from "./context.js";
import type { NodeWatch } from "./node-watch.js";

/** A node that is well needs seconds. One that is not should not hold up a command that has other work. */
export const BRIEF_TIMEOUT_MS = 45 * SECOND;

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
  const settings = { ...control.settings, readyTimeoutMs: BRIEF_TIMEOUT_MS };
  const verdicts = await mapLimited(cordoned, HOSTS_AT_ONCE, async (member): Promise<[string, string][]> => {
    const baseline = turnNote<NodeBaseline>(unfinished, member.name, BASELINE_NOTE);
    const tools = control.tools({ hostName: member.name, settings, mustStop });
    try {
      await watch.awaitReturn(tools, member, baseline);
      return [];
    } catch (error) {
      if (!(error instanceof StepError)) throw error;
      if (baseline) await keepBaseline(tools.api, member.nodeName, baseline);
      const reason = error.message.replace(`${member.name}: `, "");
      return [[member.nodeName, `${member.name} is not healthy, so it stays cordoned: kuberoll ${reason}.`]];
    }
  });
  return new Map(verdicts.flat());
}
