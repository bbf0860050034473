import { asSurveyed, Surroundings } from "../kube/drain/surroundings.js";
import { type Verdict, verdictOn } from "../kube/drain/verdict.js";
import { leavesInDrain } from "../kube/objects.js";
import type { ClusterSnapshot } from "../kube/snapshot.js";
import type { Pod } from "../kube/types.js";
import type { Settings } from "../survey/settings.js";
import { drained } from "./situation.js";
import type { CheckInput } from "./types.js";

export interface Verdicts {
  around: Surroundings;
  /** By the name of each Node that is drained. */
  settings: ReadonlyMap<string | undefined, Settings>;
  /** For the pods that are on those nodes now, but for DaemonSets' and the like. */
  byPod: ReadonlyMap<Pod, Verdict>;
}

export function verdictsOf(input: CheckInput, cluster: ClusterSnapshot): Verdicts {
  const around = new Surroundings(asSurveyed(cluster), () => input.survey.takenAt, cluster, input.survey.podImages);
  const settings = new Map<string | undefined, Settings>(
    drained(input).map((it) => [it.nodeName, input.settingsOf(it)]),
  );
  const byPod = new Map<Pod, Verdict>();
  for (const pod of cluster.pods.filter(leavesInDrain)) {
    const rules = settings.get(pod.spec.nodeName)?.drainRules;
    if (rules) byPod.set(pod, verdictOn(pod, rules, around));
  }
  return { around, settings, byPod };
}
