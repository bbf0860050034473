import { ownerKey } from "../../drivers/fake/cluster/indexes.js";
import type { FakeWorld } from "../../drivers/fake/index.js";
import { hasFinished, isMirror, isTerminating, keyOf } from "../../kube/objects.js";
import { groupBy } from "../../util/collections.js";

export interface Availability {
  /** `namespace/name`. */
  workload: string;
  kind: string;
  replicas: number;
  /** The fewest that were ready at once. */
  lowest: number;
}

/** Follows every workload but Jobs and static pods. The returned function lists them, worst first. */
export function followAvailability(world: FakeWorld): () => Availability[] {
  const { truth } = world;
  const wanted = new Map(truth.workloads().map((each) => [`${each.kind} ${keyOf(each)}`, each.spec.replicas]));
  const running = truth.pods().filter((pod) => !isMirror(pod) && !hasFinished(pod) && !isTerminating(pod));
  const followed = new Map<string, Availability>();
  for (const [owner, pods] of groupBy(running, ownerKey)) {
    const [kind = "", workload = ""] = owner.split(" ");
    const replicas = wanted.get(owner) ?? pods.length;
    if (kind !== "Job")
      followed.set(owner, { workload, kind, replicas, lowest: Math.min(replicas, truth.readyPods(owner)) });
  }
  world.observePods((pod) => {
    const owner = ownerKey(pod);
    const entry = followed.get(owner);
    if (entry) entry.lowest = Math.min(entry.lowest, truth.readyPods(owner));
  });
  const share = ({ lowest, replicas }: Availability): number => (replicas > 0 ? lowest / replicas : 1);
  return () => [...followed.values()].sort((a, b) => share(a) - share(b) || a.workload.localeCompare(b.workload));
}
