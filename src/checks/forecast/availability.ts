import { isNamedIn, whyNoScaleUp } from "../../kube/drain/scale-up.js";
import type { Surroundings } from "../../kube/drain/surroundings.js";
import { isReplicated, isUnschedulable, keyOf, ownerSubject, workloadKey, workloadOf } from "../../kube/objects.js";
import type { Pod } from "../../kube/types.js";
import { groupBy } from "../../util/collections.js";
import type { Forecast, Move } from "./forecast.js";

/** What the drains do to one workload, by the forecast. */
export interface WorkloadMove {
  /** `namespace/name`. */
  workload: string;
  /** `Pod` for one that has no controller. */
  kind: string;
  /** How many of its pods are ready now. */
  ready: number;
  podsMoved: number;
  fewestReady: number;
  /** When and why none is ready, such as "until its replacement is ready". */
  downtime?: string;
}

export interface Availability extends WorkloadMove {
  pods: Pod[];
  /** The eviction that takes it down, or else its first. */
  move: Move;
  isGuarded: boolean;
  /** One pod is held until another is ready, by kuberoll and not by a PodDisruptionBudget. */
  keepsOne: boolean;
  isScaledUp: boolean;
}

function ownerKey(pod: Pod): string {
  const workload = workloadOf(pod);
  return workload ? workloadKey(workload) : `Pod ${keyOf(pod)}`;
}

/** For each workload that loses a working pod, with up to `atOnce` nodes out together. */
export function availabilityOf(forecast: Forecast, around: Surroundings, atOnce: number): Availability[] {
  const families = groupBy(forecast.model.replicas, ({ pod }) => ownerKey(pod));
  const staying = groupBy(forecast.stays, ({ pod }) => ownerKey(pod));
  return [...groupBy(forecast.moves, ({ pod }) => ownerKey(pod))].map(([key, moves]) => {
    const family = families.get(key) ?? [];
    const ready = family.filter((it) => it.works && it.pod.spec.nodeName).length;
    const drains = [...groupBy(moves, ({ stop }) => stop).values()];
    const stays = [...groupBy(staying.get(key) ?? [], ({ stop }) => stop).values()].sort((a, b) => b.length - a.length);
    const [left = []] = stays;
    const counts = [...drains, ...stays].map(({ length }) => length).sort((a, b) => b - a);
    const mostAway = counts.slice(0, atOnce).reduce((sum, count) => sum + count, 0);
    const homeless = drains.find((drain) => drain.length >= ready && drain.every(({ unplaced }) => unplaced))?.[0];
    const move = homeless ?? (moves[0] as Move);
    const { pod, guard, stop } = move;

    const others = family.filter((it) => it.pod !== pod);
    const hasRoom = !homeless && !(others.length > 0 && others.every((it) => !it.works && isUnschedulable(it.pod)));
    const replicas = around.workloadOf(pod)?.spec.replicas ?? family.length;
    const claim = around.exclusiveClaimOf(pod);
    const isScaledUp =
      replicas === 1 && hasRoom && isNamedIn(stop.scaleUp, pod) && !whyNoScaleUp(stop.scaleUp, pod, around);
    // A PodDisruptionBudget may count other workloads' pods too.
    const guarded = guard ? guard.desired - (guard.replicas.filter(({ works }) => works).length - ready) : 0;
    const hasAnother = isScaledUp || (replicas > 1 && (ready > 1 || !move.isDeleted));
    const keepsOne = isReplicated(workloadOf(pod)) && guarded < 1 && !claim && hasRoom && hasAnother;
    const fewestReady = Math.min(ready - left.length, Math.max(ready - mostAway, guarded, Number(keepsOne)));
    const inPlace = left.length === ready && `if it restarts with ${left[0]?.stop.nodeName}, where it is not evicted`;
    return {
      workload: ownerSubject(pod),
      kind: workloadOf(pod)?.kind ?? "Pod",
      ready,
      podsMoved: new Set(moves.map((it) => it.pod)).size,
      fewestReady,
      downtime: fewestReady > 0 ? undefined : inPlace || downtimeOf(move, claim, forecast),
      pods: family.map((it) => it.pod),
      move,
      isGuarded: guarded > 0,
      keepsOne,
      isScaledUp,
    };
  });
}

function downtimeOf({ pod, stop, unplaced }: Move, claim: string | undefined, { stranded }: Forecast): string {
  if (!workloadOf(pod)) return "for good, as it has no controller";
  if (stranded.includes(pod)) return "until it finds a node";
  if (unplaced) return `until ${stop.nodeName} is back, as ${unplaced}`;
  return claim ? `until its claim ${claim} has moved and a replacement is ready` : "until a replacement is ready";
}
