import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { hasControlPlaneRole, kubeletVersionOf } from "../../src/kube/objects.js";
import type { List, Pod } from "../../src/kube/types.js";
import type { RunEvent } from "../../src/run/events.js";
import { FROM, jsonLines, ROOT, say, TO } from "./command.js";
import { ansibleEnv, BASELINE, type Lab, type Shape } from "./lab.js";
import { movementsOf, observe } from "./observer.js";
import type { Comparison, Tool, UpgradeRun } from "./results.js";
import { timingOf } from "./timing.js";

export const SHAPES: Record<Comparison, Shape> = {
  "control-planes": { controlPlanes: 3, workers: 2 },
  workers: { controlPlanes: 1, workers: 6 },
};

/** The baseline ends without waiting for pods, so its cluster is given time to come right. kuberoll's is not. */
const VERIFY_TRIES: Record<Tool, number> = { ansible: 6, kuberoll: 1 };

export async function requireFresh(lab: Lab, { controlPlanes, workers }: Shape): Promise<void> {
  const nodes = await lab.nodes();
  const hasShape =
    nodes.filter(hasControlPlaneRole).length === controlPlanes && nodes.length === controlPlanes + workers;
  if (!hasShape || nodes.some((node) => kubeletVersionOf(node) !== FROM))
    throw new Error(`The cluster that is up is not ${controlPlanes}+${workers} nodes at ${FROM}: leave out --reuse`);
}

export async function addSlowPods(lab: Lab): Promise<void> {
  await lab.kubectl("apply", "-f", join(ROOT, "test/bench/slow-pods.yaml"));
  await lab.kubectl("-n", "bench", "rollout", "status", "deployment/slow", "--timeout=300s");
  const pods: List<Pod> = JSON.parse(await lab.kubectl("-n", "bench", "get", "pods", "-o", "json"));
  const homes = new Set(pods.items.map(({ spec }) => spec.nodeName));
  if (homes.size < SHAPES.workers.workers) throw new Error(`The slow pods landed only on ${[...homes].join(", ")}`);
}

async function verify(lab: Lab, tries: number): Promise<boolean> {
  if (await lab.verify(TO)) return true;
  if (tries <= 1) return false;
  await sleep(5000);
  return verify(lab, tries - 1);
}

export async function timeUpgrade(
  lab: Lab,
  comparison: Comparison,
  tool: Tool,
  kuberoll: string[],
): Promise<UpgradeRun> {
  const inventory = await lab.inventory();
  const window = comparison === "workers" ? ["--max-unavailable", "3"] : [];
  const argv =
    tool === "ansible"
      ? ["ansible-playbook", "-i", inventory, BASELINE, "-e", `version=${TO}`]
      : [...kuberoll, "upgrade", "-i", inventory, "--to", TO, "--yes", "--json", "--output-dir", lab.folder, ...window];
  say(`${comparison}: ${tool}, with its output in ${lab.folder}`);
  const stop = comparison === "workers" ? observe(join(lab.folder, "sightings.jsonl")) : undefined;
  const probed = await lab.probe(tool, argv, tool === "ansible" ? ansibleEnv() : {}).finally(() => stop?.());
  const { exit, wallSeconds, webFailed, endedAt, stdout } = probed;
  say(`${comparison}: ${tool} exited with ${exit} after ${wallSeconds} s, and ${webFailed} web requests failed`);
  return {
    comparison,
    tool,
    directory: lab.folder,
    exit,
    verified: await verify(lab, exit === 0 ? VERIFY_TRIES[tool] : 1),
    wallSeconds,
    webFailed,
    movements: stop && movementsOf(await stop(), TO, endedAt),
    timing:
      tool === "kuberoll" ? timingOf(jsonLines<RunEvent>(stdout), endedAt - wallSeconds * 1000, endedAt) : undefined,
  };
}
