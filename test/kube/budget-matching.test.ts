import { expect, it } from "vitest";
import { createFakeWorld, fakeHosts } from "../../src/drivers/fake/index.js";
import { ApiReader } from "../../src/kube/client.js";
import { LiveCluster } from "../../src/kube/live-cluster.js";

it("matches an unchanged pod to its budgets afresh when they change", async () => {
  const world = createFakeWorld({
    hosts: fakeHosts(1, 2),
    workloads: [{ name: "shop/web", replicas: 2, budget: { minAvailable: 1 } }],
  });
  const session = world.open();
  const cluster = new LiveCluster(new ApiReader([session.host({ name: "cp1" })]), session.clock);
  cluster.start();
  await world.advance(1000);
  const [pod] = [...cluster.pods()].filter(({ metadata }) => metadata.namespace === "shop");
  const { name } = cluster.budgetsOf(pod)[0].metadata;
  async function budgetsAfter(spec) {
    const path = `/apis/policy/v1/namespaces/shop/poddisruptionbudgets/${name}`;
    expect(world.request({ method: "PATCH", path, body: { spec } }).status).toBe(200);
    await world.advance(1000);
    return cluster.budgetsOf(pod);
  }

  expect(await budgetsAfter({ minAvailable: 2 })).toMatchObject([{ spec: { minAvailable: 2 } }]);
  expect(await budgetsAfter({ selector: { matchLabels: { tier: "other" } } })).toEqual([]);
  expect(await budgetsAfter({ selector: { matchLabels: { tier: null } } })).toHaveLength(1);
  cluster.stop();
  await session.close();
});
