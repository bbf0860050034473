import { heldInPlace, needsDraining } from "../kube/drain/holds.js";
import type { DrainRule } from "../kube/drain/rules.js";
import { type Verdict, verdictOn } from "../kube/drain/verdict.js";
import { cordonNode } from "../kube/marks.js";
import { keyOf } from "../kube/objects.js";
import type { Pod } from "../kube/types.js";
import type { HostPlay, PlannedTask } from "../plan/schedule-types.js";
import { keepsComingBack } from "../steps/node/stuck.js";
import { StepError } from "../steps/step-error.js";
import type { Member } from "../survey/types.js";
import { listOf } from "../util/text.js";
import type { Run, Tools } from "./context.js";

/** Anyone may uncordon a node, as kured and upgrade controllers do, so a drain is believed only while it is seen to hold. */

const MOST_DRAINS = 3;

/** The drain, or failing that the cordon, that a task relies on. A task that only waits or gives back relies on none. */
export function reliedOn({ tasks, settings }: HostPlay, planned: PlannedTask): PlannedTask | undefined {
  if (planned.step.role === "support" || planned.hook === "kuberoll_before_uncordon") return undefined;
  const counts = ({ step: { effect } }: PlannedTask): boolean =>
    effect === "cordons" || effect === "uncordons" || (effect === "drains" && settings.drain);
  const last = tasks.slice(0, tasks.indexOf(planned)).findLast(counts);
  return last?.step.effect === "uncordons" ? undefined : last;
}

/** Cordons the node again, and calls any `drain`, if it has lost its cordon or gained pods. */
export async function keepDrained(
  run: Run,
  { api, waitUntil }: Tools,
  { name, nodeName, isControlPlane }: Member,
  rules: readonly DrainRule[],
  isChanged: boolean,
  drain: (() => Promise<void>) | undefined,
): Promise<void> {
  const { cluster } = run;
  if (run.survey.members.length === 1) return;
  const verdictOf = (pod: Pod): Verdict => verdictOn(pod, rules, run.drains.around);
  for (let drains = 0; ; drains++) {
    // The API may be away because of this very node, and then needs its next step.
    if (cluster.problem && isControlPlane && isChanged) return;
    if (cluster.problem) await waitUntil(() => undefined);
    const isCordoned = cluster.node(nodeName)?.spec.unschedulable === true;
    const pods = cluster.podsOn(nodeName).filter((pod) => needsDraining(cluster, pod, verdictOf(pod), isChanged));
    // Pods that are back although the cordon has held name their node themselves, and cannot be kept off it.
    const held = isChanged ? [] : pods.filter((pod) => heldInPlace(cluster, pod, verdictOf(pod)));
    if (isCordoned && ((drains > 0 ? held : pods).length === 0 || !drain)) return;
    if (isCordoned && drains === MOST_DRAINS) throw keepsComingBack(name, held);
    if (drains === MOST_DRAINS) {
      throw new StepError(`${name}: something else keeps uncordoning it`, {
        fix: "Pause whatever does, such as kured or an upgrade controller, then run the same command again.",
      });
    }
    const found = isCordoned ? `It has gained ${listOf(pods.map(keyOf), 3)}` : "Something else has uncordoned it";
    run.emit({
      type: "notice",
      level: "warning",
      host: name,
      message: `${found} since its ${drain ? "drain: draining" : "cordon: cordoning"} it again.`,
    });
    const node = await cordonNode(api, nodeName, run.id);
    if (node) cluster.observeNode(node);
    await drain?.();
  }
}
