import type { HostSpec, WorkloadSpec } from "../../src/drivers/fake/index.js";
import type { Random } from "./random.js";

export interface DrainRule {
  namespace: string;
  action: "evict" | "wait" | "skip" | "delete";
  order?: number;
}

/** The pods of this namespace cannot be evicted until the operator relaxes their PodDisruptionBudgets. */
export const STUCK = "stuck";
const MOST_REPLICAS = 3;
const FOR_EVER_SECONDS = 100_000;

/** Workloads that try a drain, and the rules for them. Each rule has a namespace to itself. */
export function makeDrainTrials(
  random: Random,
  homes: readonly HostSpec[],
  pace: () => Partial<WorkloadSpec>,
): { workloads: WorkloadSpec[]; drainRules: DrainRule[] } {
  const workloads: WorkloadSpec[] = [];
  const drainRules: DrainRule[] = [];
  if (homes.length === 0) return { workloads, drainRules };
  const somewhere = (): string[] => Array(MOST_REPLICAS).fill(random.pick(homes).name);
  function add(workload: WorkloadSpec, action?: DrainRule["action"]): void {
    workloads.push({ nodes: somewhere(), ...pace(), ...workload });
    const order = random.pick([undefined, undefined, -1, 1]);
    if (action) drainRules.push({ namespace: workload.name.split("/")[0], action, order });
  }

  if (random.chance(0.2)) add({ name: "batch/short", kind: "Job" });
  if (random.chance(0.1)) add({ name: "batch/long", kind: "Job", runSeconds: random.between(600, 1500) });
  if (random.chance(0.1))
    add({ name: "batch/tolerant", kind: "Job", runSeconds: FOR_EVER_SECONDS, ignoresDisruptions: true });
  if (random.chance(0.08)) add({ name: "evicted/job", kind: "Job", runSeconds: FOR_EVER_SECONDS }, "evict");
  if (random.chance(0.05)) add({ name: "awaited/job", kind: "Job", ignoresDisruptions: true }, "wait");
  if (random.chance(0.06)) add({ name: "skipped/app" }, "skip");
  if (random.chance(0.06)) add({ name: "deleted/app", budget: { minAvailable: 1 } }, "delete");

  const replicas = (): number => random.between(2, MOST_REPLICAS);
  if (random.chance(0.3)) add({ name: "free/together", replicas: replicas() }, random.pick([undefined, "evict"]));
  if (random.chance(0.3)) add({ name: "shop/spread", replicas: replicas(), nodes: undefined });
  if (homes.length > 1 && random.chance(0.1))
    add({ name: "shop/apart", replicas: Math.min(MOST_REPLICAS, homes.length), onePerNode: true, nodes: undefined });
  if (random.chance(0.1)) {
    const nodes = somewhere();
    add({ name: "shop/pinned", replicas: 2, nodes, nodeSelector: { "kubernetes.io/hostname": nodes[0] } });
  }

  const stuck = random.chance(0.15) ? random.pick([1, 1, 2, 3, 4]) : 0;
  const first = random.between(0, homes.length - 1);
  for (let at = 0; at < Math.min(stuck, homes.length); at++) {
    const { name } = homes[(first + at) % homes.length];
    add({ name: `${STUCK}/on-${name}`, nodes: [name], budget: { minAvailable: 1 } });
  }
  return { workloads, drainRules };
}
