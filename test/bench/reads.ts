import { hasControlPlaneRole, kubeletVersionOf } from "../../src/kube/objects.js";
import type { Node } from "../../src/kube/types.js";
import { FROM, say, TO } from "./command.js";
import { ansibleEnv, type Lab } from "./lab.js";
import type { Results } from "./results.js";

const ROUNDS = 3;
const EXTRA_PODS = 10_000;
const CREATORS = 10;
const NEXT: Partial<Record<string, string>> = { [FROM]: TO, [TO]: "1.34.3" };

/** A version that leaves `plan` something to check. */
function targetFor(nodes: Node[]): string {
  const version = nodes.filter(hasControlPlaneRole).map(kubeletVersionOf)[0] ?? FROM;
  return process.env.KUBEROLL_BENCH_TO ?? NEXT[version] ?? version;
}

export async function timeReads(lab: Lab, kuberoll: string[]): Promise<Results["reads"]> {
  say(`reads, with their output in ${lab.folder}`);
  const [inventory, nodes] = [await lab.inventory(), await lab.nodes()];
  const commands = {
    setup: ["ansible", "all", "-i", inventory, "-m", "setup"],
    status: [...kuberoll, "status", "-i", inventory],
    plan: [...kuberoll, "plan", "-i", inventory, "--to", targetFor(nodes)],
  };
  const seconds: Record<keyof typeof commands, number[]> = { setup: [], status: [], plan: [] };
  const env = ansibleEnv();
  for (let round = 0; round < ROUNDS; round++) {
    for (const name of ["setup", "status", "plan"] as const)
      seconds[name].push((await lab.mustRun(name, commands[name], name === "setup" ? env : {})).seconds);
  }
  return { nodes: nodes.length, seconds };
}

/** How many lists of all the cluster's pods an API server has answered. */
export function podListsIn(metrics: string): number {
  const labels = ['code="200"', 'group=""', 'resource="pods"', 'scope="cluster"', 'verb="LIST"'];
  return metrics
    .split("\n")
    .filter((line) => line.startsWith("apiserver_request_total{") && labels.every((label) => line.includes(label)))
    .reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

async function podLists(lab: Lab, nodes: Node[]): Promise<number> {
  let lists = 0;
  for (const { status } of nodes.filter(hasControlPlaneRole)) {
    const address = status.addresses?.find(({ type }) => type === "InternalIP")?.address;
    lists += podListsIn(await lab.kubectl("--server", `https://${address}:6443`, "get", "--raw", "/metrics"));
  }
  return lists;
}

async function addPendingPods(lab: Lab, namespace: string): Promise<void> {
  // An account of their own, since the namespace's default one takes a moment to appear.
  await lab.create("namespace", [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "pending", namespace } },
  ]);
  const spec = {
    schedulerName: "nobody",
    serviceAccountName: "pending",
    containers: [{ name: "web", image: "registry.k8s.io/lab/web:1" }],
  };
  const podsOf = (creator: number): object[] =>
    Array.from({ length: EXTRA_PODS / CREATORS }, (_, at) => ({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: `pending-${creator}-${at}`, namespace },
      spec,
    }));
  await Promise.all(Array.from({ length: CREATORS }, (_, creator) => lab.create(`pods-${creator}`, podsOf(creator))));
}

export async function timePages(lab: Lab, kuberoll: string[]): Promise<Results["pages"]> {
  say(`pages: creating ${EXTRA_PODS} pods, with the output in ${lab.folder}`);
  const [inventory, nodes] = [await lab.inventory(), await lab.nodes()];
  const namespace = `bench-pages-${Date.now()}`;
  await addPendingPods(lab, namespace);
  const target = targetFor(nodes);
  const before = await podLists(lab, nodes);
  const { exit, seconds } = await lab.run("plan", [...kuberoll, "plan", "-i", inventory, "--to", target]);
  const lists = (await podLists(lab, nodes)) - before;
  say(`pages: the pods stay in the namespace ${namespace}`);
  return { extraPods: EXTRA_PODS, target, exit, seconds, podLists: lists };
}
