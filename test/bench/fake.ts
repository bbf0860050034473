import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { FROM, mustRun, ROOT, say, TO } from "./command.js";
import type { ResultStore, Scaling, Usage } from "./results.js";

const CONTROL_PLANES = 3;
const PODS_PER_WORKER = 30;

const CASES = [
  { name: "plan", nodes: 5000, args: ["plan"], most: { seconds: 30, bytes: 1.5e9 } },
  { name: "upgrade", nodes: 1000, args: ["upgrade", "--yes"], most: { seconds: 60 } },
  { name: "upgrade 10%", nodes: 1000, args: ["upgrade", "--yes", "--max-unavailable", "10%"], most: { seconds: 60 } },
];

function inventoryOf(nodes: number): string {
  return `[kube_control_plane]
cp[1:${CONTROL_PLANES}]
[kube_node]
w[1:${nodes - CONTROL_PLANES}]
[all:vars]
ansible_connection=fake
fake_version=${FROM}
fake_pods_per_node=${PODS_PER_WORKER}
`;
}

async function measure(command: string[], nodes: number, folder: string): Promise<Usage> {
  const file = (name: string): string => join(folder, name);
  writeFileSync(file("hosts.ini"), inventoryOf(nodes));
  const stats = JSON.stringify({ fake_stats: file("stats.json") });
  const { seconds } = await mustRun([...command, "-i", file("hosts.ini"), "--to", TO, "-e", stats], file("kuberoll"), {
    NODE_OPTIONS: `--require ${JSON.stringify(join(ROOT, "test/bench/usage.cjs"))}`,
    USAGE_FILE: file("usage.json"),
    XDG_STATE_HOME: folder,
  });
  const usage: NodeJS.ResourceUsage = JSON.parse(readFileSync(file("usage.json"), "utf8"));
  return {
    nodes,
    wallSeconds: seconds,
    cpuSeconds: (usage.userCPUTime + usage.systemCPUTime) / 1e6,
    peakBytes: usage.maxRSS * 1024,
    apiRequests: JSON.parse(readFileSync(file("stats.json"), "utf8")).apiRequests,
  };
}

export async function benchFake(kuberoll: string[], store: ResultStore): Promise<void> {
  const fake: Scaling[] = [];
  for (const { name, nodes, args, most } of CASES) {
    const at = (size: number): Promise<Usage> => {
      say(`fake: ${name}, ${size} nodes`);
      return measure([...kuberoll, ...args], size, store.newFolder(`fake-${name.replace(/\W/g, "")}-${size}`));
    };
    fake.push({ name, most, small: await at(nodes / 10), large: await at(nodes) });
  }
  store.update(() => ({ fake }));
}
