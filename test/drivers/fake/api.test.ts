import { expect, test } from "vitest";
import { Collection } from "../../../src/kube/paths.js";
import type { List, Pod, WatchEvent } from "../../../src/kube/types.js";
import { setUp } from "./support.js";

test("pages show one moment, and selectors filter", async () => {
  const { host, evict, pods, world } = setUp();
  const list = async (query: string) => (await host("cp1").apiGet(`${Collection.pods}?${query}`)).body as List<Pod>;
  const all = (await list("")).items;
  const first = await list("limit=4");
  evict(pods("shop/")[0] as Pod);
  await world.advance(30_000);
  const rest = await list(`continue=${first.metadata.continue}`);
  expect([...first.items, ...rest.items]).toEqual(all);
  const found = await list("labelSelector=component in (etcd,other),!app&fieldSelector=spec.nodeName=cp1");
  expect(found.items.map((pod) => pod.metadata.name)).toEqual(["etcd-cp1"]);
});

test("a stale patch conflicts, and a cordon brings its taint", async () => {
  const { patch, cordon, truth, world } = setUp();
  const old = truth.node("w1");
  cordon("w1");
  expect(patch(`${Collection.nodes}/w1`, { metadata: old?.metadata, spec: { unschedulable: null } }).status).toBe(409);
  await world.advance(1000);
  expect(truth.node("w1")?.spec.taints).toMatchObject([{ key: "node.kubernetes.io/unschedulable" }]);
  expect(old?.spec.unschedulable).toBeUndefined();
});

test("watches expire, and break with their server", async () => {
  const { host, world } = setUp();
  const events: WatchEvent[] = [];
  const watch = (query: string) =>
    host("cp1").apiWatch(
      `${Collection.nodes}?watch=true${query}`,
      (event) => events.push(event),
      new AbortController().signal,
    );
  await watch("&resourceVersion=1");
  expect(events).toMatchObject([{ type: "ERROR", object: { code: 410 } }]);
  world.after(1000, () => world.crash("cp1"));
  void world.advance(2000);
  await expect(watch("")).rejects.toMatchObject({ fault: "dropped" });
});

test("an operator's collection is served only where it is installed", async () => {
  const { host } = setUp({ operators: { rook: { nodes: ["w1"] } } });
  expect((await host("cp1").apiGet(Collection.cephClusters)).status).toBe(200);
  expect((await host("cp1").apiGet(Collection.longhornVolumes)).status).toBe(404);
});

test("an eviction spends the budget until the replacement is ready", async () => {
  const { evict, pods, world } = setUp();
  const [first, second] = pods("shop/") as [Pod, Pod];
  expect(evict(first, { preconditions: { uid: "other" } }).status).toBe(409);
  expect(evict(second, {}, "?dryRun=All").status).toBe(201);
  expect(evict(first).status).toBe(201);
  expect(evict(second)).toMatchObject({ status: 429, body: { details: { causes: [{ reason: "DisruptionBudget" }] } } });
  await world.advance(10_000);
  expect([evict(first).status, evict(second).status]).toEqual([404, 201]);
});

test("two budgets on a pod give 500", () => {
  const guarded = { labels: { app: "same" }, budget: { minAvailable: 0 } };
  const { evict, pods } = setUp({ workloads: ["a/one", "a/two"].map((name) => ({ name, ...guarded })) });
  expect(evict(pods("a/")[0] as Pod).status).toBe(500);
});

test.for([
  ["IfHealthyBudget", 429],
  ["AlwaysAllow", 201],
] as const)("an unready pod under %s gets %i", ([unhealthyPodEvictionPolicy, status]) => {
  const budget = { minAvailable: 1, unhealthyPodEvictionPolicy };
  const { evict, pods } = setUp({ workloads: [{ name: "a/sick", neverReady: true, budget }] });
  expect(evict(pods("a/")[0] as Pod).status).toBe(status);
});
