import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { hasControlPlaneRole, kubeletVersionOf } from "../../src/kube/objects.js";
import type { List, Pod } from "../../src/kube/types.js";
import type { RunEvent } from "../../src/run/events.js";
import { FROM, jsonLines, ROOT, say, TO } from "./command.js";
import { ansibleEnv, BASELINE, type Lab, type Shape } from "./lab.js";
import { movementsOf, observe } from "./observer.js";
import type { Comparison, Tool, UpgradeRun } from "./results.js";
import { inServiceSeconds, timingOf } from "./timing.js";

export const SHAPES: Record<Comparison, Shape> = {
  "control-planes": { controlPlanes: 3, workers: 2 },
  workers: { controlPlanes: 1, workers: 6 },
};

const PATHS: Record<Comparison, string[]> = { "control-planes": [TO], workers: [TO, "1.34.3"] };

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

async function verify(lab: Lab, version: string, tries: number): Promise<boolean> {
  if (await lab.verify(version)) return true;
  if (tries <= 1) return false;
  await sleep(5000);
  return verify(lab, version, tries - 1);
}

async function timeCommand(
  lab: Lab,
  to: string,
  comparison: Comparison,
  tool: Tool,
  kuberoll: string[],
): Promise<UpgradeRun> {
  const inventory = await lab.inventory();
  const window = comparison === "workers" ? ["--max-unavailable", "3"] : [];
  const argv =
    tool === "ansible"
      ? ["ansible-playbook", "-i", inventory, BASELINE, "-e", `version=${to}`]
      : [...kuberoll, "upgrade", "-i", inventory, "--to", to, "--yes", "--json", "--output-dir", lab.folder, ...window];
  say(`${comparison}: ${tool}, with its output in ${lab.folder}`);
  const stop = comparison === "workers" ? observe(join(lab.folder, "sightings.jsonl")) : undefined;
  const probed = await lab.probe(tool, argv, tool === "ansible" ? ansibleEnv() : {}).finally(() => stop?.());
  const { exit, wallSeconds, webFailed, endedAt, stdout } = probed;
  say(`${comparison}: ${tool} exited with ${exit} after ${wallSeconds} s, and ${webFailed} web requests failed`);
  const events = tool === "kuberoll" ? jsonLines<RunEvent>(stdout) : undefined;
  const movements = stop && movementsOf(await stop(), to, endedAt);
  if (events && movements?.workerSeconds) movements.workerSeconds += inServiceSeconds(events);
  return {
    comparison,
    tool,
    directory: lab.folder,
    exit,
    verified: await verify(lab, to, exit === 0 ? VERIFY_TRIES[tool] : 1),
    wallSeconds,
    webFailed,
    movements,
    timing: events && timingOf(events, endedAt - wallSeconds * 1000, endedAt),
  };
}

/** Ansible's playbook is run once for each minor, and its runs are added up. */
export async function timeUpgrade(
  lab: Lab,
  comparison: Comparison,
  tool: Tool,
  kuberoll: string[],
): Promise<UpgradeRun> {
  const [first = TO, ...rest] = PATHS[comparison].slice(tool === "kuberoll" ? -1 : 0);
  let sum = await timeCommand(lab, first, comparison, tool, kuberoll);
  for (const to of rest) if (sum.exit === 0) sum = added(sum, await timeCommand(lab, to, comparison, tool, kuberoll));
  return sum;
}

function added(earlier: UpgradeRun, later: UpgradeRun): UpgradeRun {
  const [a, b] = [earlier.movements, later.movements];
  return {
    ...later,
    verified: earlier.verified && later.verified,
    wallSeconds: earlier.wallSeconds + later.wallSeconds,
    webFailed: earlier.webFailed + later.webFailed,
    movements: a &&
      b && {
        workerSeconds: a.workerSeconds && b.workerSeconds && a.workerSeconds + b.workerSeconds,
        evictions: a.evictions + b.evictions,
        evictedTwice: [...a.evictedTwice, ...b.evictedTwice],
        avoidable: [...a.avoidable, ...b.avoidable],
      },
  };
}
