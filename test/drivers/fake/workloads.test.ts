import { expect, test } from "vitest";
import { fakeHosts, fillerWorkloads, type WorkloadSpec } from "../../../src/drivers/fake/index.js";
import { isReady } from "../../../src/kube/objects.js";
import { Collection } from "../../../src/kube/paths.js";
import { setUp } from "./support.js";

const WEB = "/apis/apps/v1/namespaces/shop/deployments/web";
const hosts = fakeHosts(1, 3);

test.for<[string, Partial<WorkloadSpec>]>([
  ["a local volume", { kind: "StatefulSet", volume: "local" }],
  ["a selector", { nodeSelector: { "kubernetes.io/hostname": "w1" } }],
  ["anti-affinity", { replicas: 2, onePerNode: true }],
  ["requests", { replicas: 2, requests: { cpu: "5" } }],
])("a pod held by %s waits for the uncordon", async ([, more]) => {
  const { drain, cordon, pods, world } = setUp({ workloads: [{ name: "a/app", nodes: ["w1"], ...more }] });
  await drain("w1");
  await world.advance(60_000);
  expect(pods("a/").filter((pod) => !pod.spec.nodeName)).toHaveLength(1);
  cordon("w1", false);
  await world.advance(10_000);
  expect(pods("a/").filter(isReady)).toHaveLength(more.replicas ?? 1);
});

test("a Job's pod returns and a bare one does not; both avoid PreferNoSchedule", async () => {
  const workloads = (["Job", "Pod"] as const).map((kind) => ({ name: `a/${kind.toLowerCase()}`, kind, nodes: ["w1"] }));
  const { drain, patch, pods, world } = setUp({ hosts, workloads, removedAddons: ["coredns"] });
  patch(`${Collection.nodes}/w2`, { spec: { taints: [{ key: "old", effect: "PreferNoSchedule" }] } });
  await drain("w1");
  await world.advance(10_000);
  expect(pods("a/").map((pod) => [pod.metadata.name.slice(0, 3), pod.spec.nodeName])).toEqual([["job", "w3"]]);
});

test("a Deployment scales and rolls", async () => {
  const { patch, pods, world } = setUp();
  patch(WEB, { spec: { replicas: 3, template: { spec: { containers: [{ name: "web", image: "web:2" }] } } } });
  await world.advance(60_000);
  expect(pods("shop/").map((pod) => pod.spec.containers[0]?.image)).toEqual(["web:2", "web:2", "web:2"]);
  patch(WEB, { spec: { replicas: 1 } });
  await world.advance(60_000);
  expect(pods("shop/")).toHaveLength(1);
});

test("a dead node's pods are replaced, and stay Terminating", async () => {
  const { world, truth, pods } = setUp();
  world.die("w1");
  await world.advance(400_000);
  expect(truth.readyPods("Deployment shop/web")).toBe(2);
  expect(pods("shop/").filter((pod) => pod.metadata.deletionTimestamp)).toHaveLength(1);
});

test("CloudNativePG switches over on a cordon, unless it has one instance", async () => {
  const drainPrimary = (instances: number) => {
    const { drain, pods } = setUp({ hosts, operators: { postgres: [{ name: "db/pg", instances }] } });
    return drain(pods("db/pg-1")[0]?.spec.nodeName ?? "", 120);
  };
  await expect(drainPrimary(3)).resolves.toBeUndefined();
  await expect(drainPrimary(1)).rejects.toThrow("never true");
});

test("Longhorn rebuilds after its pod is ready, and holds on to a last replica", async () => {
  const volumes = [
    { name: "pair", nodes: ["w1", "w2"] },
    { name: "single", nodes: ["w3"] },
  ];
  const { drain, cordon, until, truth, pods } = setUp({ hosts, operators: { longhorn: { volumes } } });
  const robustness = () => truth.objects("longhornVolumes")[0]?.status?.robustness;
  await drain("w1");
  cordon("w1", false);
  await until(() => pods("longhorn-system/").filter(isReady).length === 3);
  expect(robustness()).toBe("degraded");
  await until(() => robustness() === "healthy");
  await expect(drain("w3", 120)).rejects.toThrow("never true");
});

test("Rook guards the other hosts until Ceph is healthy, which is after its pods are ready", async () => {
  const { drain, cordon, until, truth, pods, evict } = setUp({
    hosts,
    operators: { rook: { nodes: ["w1", "w2", "w3"] } },
  });
  const evictSecond = () => pods("rook-ceph/rook-ceph-osd-1").map((pod) => evict(pod).status);
  const health = () => JSON.stringify(truth.objects("cephClusters")[0]?.status);
  await drain("w1");
  cordon("w1", false);
  await until(() => pods("rook-ceph/").filter(isReady).length === 3);
  expect([health(), ...evictSecond()]).toEqual([expect.stringContaining("HEALTH_WARN"), 429]);
  await until(() => health().includes("HEALTH_OK") && evictSecond()[0] === 201);
});

test("filler is spread over all the workers", () => {
  const { truth } = setUp({ hosts: fakeHosts(1, 100), workloads: fillerWorkloads(1000) });
  const counts = truth
    .nodes()
    .slice(1)
    .map((node) => truth.podsOn(node.metadata.name).length);
  expect(Math.min(...counts)).toBeGreaterThan(5);
  expect(truth.pods().every(isReady)).toBe(true);
});
