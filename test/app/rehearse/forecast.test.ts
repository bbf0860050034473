import { describe, expect, it } from "vitest";
import { fakeHosts } from "../../../src/drivers/fake/index.js";
import { cluster } from "./support.js";

const hosts = fakeHosts(1, 3);
const app = (fields) => ({ name: "shop/app", replicas: 3, labels: { app: "app" }, ...fields });
const spread = (whenUnsatisfiable, more = {}) => ({
  topologySpreadConstraints: [
    {
      maxSkew: 1,
      topologyKey: "kubernetes.io/hostname",
      whenUnsatisfiable,
      labelSelector: { matchLabels: { app: "app" } },
      ...more,
    },
  ],
});
const hostPort = { containers: [{ name: "app", image: "app:1", ports: [{ hostPort: 80 }] }] };
const pair = { replicas: 2, nodes: ["w1", "w1"], budget: { maxUnavailable: 1 } };
const onW1 = { "kubernetes.io/hostname": "w1" };
const single = { replicas: 1, budget: { minAvailable: 1 } };

async function expectAgreement(spec, blocker, flags = []) {
  const { blockers, rehearse } = cluster({ hosts, ...spec });
  expect(await blockers(...flags)).toEqual([blocker ?? []].flat());
  const { last, stderr } = await rehearse(...flags);
  expect([last.outcome, last.stuck?.step], stderr).toEqual(blocker ? ["failed", "drain"] : ["done", undefined]);
}

describe("the forecast and a rehearsal agree on", () => {
  it.each(
    [
      ["a budget that needs every pod", [app({ budget: { minAvailable: 3 } })], "budget-never-met"],
      ["one that spares a pod", [app({ budget: { minAvailable: 2 } })]],
      ["a share that rounds up to every pod", [app({ budget: { minAvailable: "70%" } })], "budget-never-met"],
      ["one that does not", [app({ budget: { minAvailable: "60%" } })]],
      [
        "two budgets on a pod",
        [app({ budget: { minAvailable: 1 } }), app({ name: "shop/twin", budget: { minAvailable: 1 } })],
        "budget-overlap",
      ],
      [
        "two budgets on different pods",
        [app({ budget: { minAvailable: 1 } }), { name: "shop/twin", replicas: 2, budget: { minAvailable: 1 } }],
      ],
      ["a pod with no controller", [{ name: "shop/bare", kind: "Pod" }], "unmanaged-pod"],
      [
        "one that was accepted",
        [{ name: "shop/bare", kind: "Pod" }],
        undefined,
        ["--accept", "unmanaged-pod:shop/bare"],
      ],
      ["emptyDir data", [app({ emptyDir: true })], "emptydir-data"],
      ["an emptyDir in memory", [app({ podSpec: { volumes: [{ name: "data", emptyDir: { medium: "Memory" } }] } })]],
      [
        "a budget held by unhealthy pods",
        [app({ neverReady: true, budget: { minAvailable: 1 } })],
        "budget-unhealthy-pod",
      ],
      [
        "one that lets them go",
        [app({ neverReady: true, budget: { minAvailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" } })],
      ],
      ["two pods that a selector pins", [app({ ...pair, nodeSelector: onW1 })], "budget-no-room"],
      ["two that are free to move", [app(pair)]],
      [
        "two pods on local volumes of one node",
        [app({ ...pair, kind: "StatefulSet", volume: "local" })],
        "budget-no-room",
      ],
      ["local volumes on a node each", [app({ ...pair, kind: "StatefulSet", volume: "local", nodes: ["w1", "w2"] })]],
      [
        "requests that fit nowhere else",
        [
          app({ ...pair, requests: { cpu: "3" } }),
          { name: "shop/big", replicas: 2, nodes: ["w2", "w3"], requests: { cpu: "6" } },
        ],
        "budget-no-room",
      ],
      [
        "requests that just fit",
        [
          app({ ...pair, requests: { cpu: "1" } }),
          { name: "shop/big", replicas: 2, nodes: ["w2", "w3"], requests: { cpu: "6" } },
        ],
      ],
      ["a host port on every node", [app({ podSpec: hostPort, budget: { maxUnavailable: 1 } })]],
      [
        "a hard spread over a cordoned node",
        [
          app({
            replicas: 6,
            nodes: ["w1", "w1", "w2", "w2", "w3", "w3"],
            podSpec: spread("DoNotSchedule"),
            budget: { maxUnavailable: 1 },
          }),
        ],
        ["budget-no-room", "pod-stranded"],
      ],
      [
        "one that honours taints",
        [
          app({
            replicas: 6,
            podSpec: spread("DoNotSchedule", { nodeTaintsPolicy: "Honor" }),
            budget: { maxUnavailable: 1 },
          }),
        ],
      ],
      ["a soft spread", [app({ replicas: 6, podSpec: spread("ScheduleAnyway"), budget: { maxUnavailable: 1 } })]],
      ["a single Deployment that is scaled up", [app(single)], undefined, ["--scale-up", "all"]],
      [
        "a single StatefulSet, which is not",
        [app({ ...single, kind: "StatefulSet" })],
        "budget-never-met",
        ["--scale-up", "all"],
      ],
    ].map(([name, workloads, blocker, flags]) => ({ name, workloads, blocker, flags })),
  )("$name", ({ workloads, blocker, flags }) => expectAgreement({ workloads }, blocker, flags));

  it.each([
    ["CloudNativePG with one instance", { postgres: [{ name: "db/pg", instances: 1 }] }],
    ["Longhorn with a volume's only replica", { longhorn: { volumes: [{ name: "v", nodes: ["w2"] }] } }],
  ])("%s", (_, operators) => expectAgreement({ operators }, "operator-budget-stuck"));

  it("Rook with an OSD down", async () => {
    const { world, blockers, rehearse } = cluster({ hosts, operators: { rook: { nodes: ["w1", "w2", "w3"] } } });
    const patch = (path, body) => world.request({ method: "PATCH", path, body });
    patch("/apis/apps/v1/namespaces/rook-ceph/deployments/rook-ceph-osd-2", {
      spec: { template: { spec: { containers: [{ name: "osd", image: "broken" }] } } },
    });
    await world.advance(60_000);
    for (const { metadata, status } of world.truth.podsOn("w3")) {
      if (metadata.namespace === "rook-ceph" && status.containerStatuses?.[0]?.ready)
        world.request({ method: "DELETE", path: `/api/v1/namespaces/rook-ceph/pods/${metadata.name}` });
    }
    await world.advance(120_000);
    expect(await blockers()).toEqual(["operator-budget-stuck"]);
    expect((await rehearse()).last.stuck).toMatchObject({ host: "w1", step: "drain" });
  });
});

it.each([
  ["CloudNativePG with two instances", { postgres: [{ name: "db/pg", instances: 2 }] }],
  ["CloudNativePG with three", { postgres: [{ name: "db/pg", instances: 3 }] }],
  [
    "Longhorn",
    {
      longhorn: {
        volumes: [
          { name: "a", nodes: ["w1", "w2"] },
          { name: "b", nodes: ["w1", "w2", "w3"] },
        ],
      },
    },
  ],
  [
    "Longhorn that always allows a drain",
    { longhorn: { volumes: [{ name: "a", nodes: ["w1"] }], drainPolicy: "always-allow" } },
  ],
  ["Rook", { rook: { nodes: ["w1", "w2", "w3"] } }],
])("%s has no blocker, rehearses, and upgrades with no cordon before storage is healthy", async (_, operators) => {
  const { world, blockers, rehearse, upgrade } = cluster({ hosts, operators });
  const { truth } = world;
  const isHealthy = () =>
    truth.objects("cephClusters").every(({ status }) => status.ceph.health === "HEALTH_OK") &&
    truth.objects("longhornVolumes").every(({ status }) => status.robustness === "healthy");
  const healthAtCordon = {};
  let wasEverUnhealthy = false;
  world.observe(() => {
    wasEverUnhealthy ||= !isHealthy();
    for (const { metadata, spec } of truth.nodes())
      if (spec.unschedulable) healthAtCordon[metadata.name] ??= isHealthy();
  });

  expect(await blockers()).toEqual([]);
  const rehearsed = await rehearse();
  const real = await upgrade();

  expect([rehearsed.code, real.code], rehearsed.stderr + real.stderr).toEqual([0, 0]);
  expect(healthAtCordon).toEqual({ cp1: true, w1: true, w2: true, w3: true });
  expect(wasEverUnhealthy).toBe(!operators.postgres);
});
