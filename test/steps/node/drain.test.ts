import { describe, expect, it } from "vitest";
import { atStep, scenario } from "../../support/scenario.js";

const PLAY = {
  hosts: "w1",
  tasks: ["cordon", "drain", "uncordon", "wait_for_workloads"].map((step) => ({ [step]: null })),
};
const DB_BUDGET = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets/db";
const db = {
  name: "shop/db",
  kind: "StatefulSet",
  replicas: 3,
  nodes: ["w1", "w2", "w2"],
  budget: { minAvailable: 2 },
};

function draining(workloads, spec = {}) {
  const s = scenario({ workloads, ...spec });
  const book = s.write("drain.yml", [PLAY]);
  return {
    ...s,
    drain: (flags = "", options?) => s.run(`run ${book} --yes --json ${flags}`.trim(), options),
    evictions: () => s.calls.filter(({ request }) => request?.path.match(/shop\/.*\/eviction$/)),
    replicas: (name) => s.truth.workloads().find(({ metadata }) => metadata.name === name).spec.replicas,
  };
}

const secondsOf = ({ events }, step) => events.find((it) => it.type === "step-finished" && it.step === step).seconds;

it("evicts side by side, and does not count a pod's own grace against the timeout", async () => {
  const s = draining([{ name: "shop/slow", replicas: 4, nodes: ["w1", "w1", "w1", "w1"], stopSeconds: 100 }]);
  const seconds = secondsOf((await s.drain("--drain-timeout 20s")).exits(0), "drain");
  expect(seconds).toBeGreaterThanOrEqual(100);
  expect(seconds).toBeLessThan(200);
  expect([s.truth.harms, s.truth.readyPods("Deployment shop/slow")]).toEqual([[], 4]);
});

it("asks for one budget's pods in turn, and for other budgets' meanwhile", async () => {
  const guarded = (name) => ({ name, replicas: 3, nodes: ["w1", "w1", "w1"], budget: { maxUnavailable: 3 } });
  const s = draining([guarded("shop/cart"), guarded("shop/till")]);
  const open: string[] = [];
  const overlaps = new Set<string>();
  const alter = (host) => ({
    async apiRequest(request) {
      const [, workload] = request.path.match(/pods\/(cart|till)-.*\/eviction$/) ?? [];
      if (!workload) return host.apiRequest(request);
      open.push(workload);
      overlaps.add(open.toSorted().join(" "));
      return host.apiRequest(request).finally(() => open.splice(open.indexOf(workload), 1));
    },
  });
  (await s.drain("", { alter })).exits(0);
  expect(s.evictions()).toHaveLength(6);
  expect([...overlaps].filter((names) => names.includes(" "))).toEqual(["cart till"]);
});

it("retries a refusal, within the budget, and says which pod and budget hold it", async () => {
  const s = draining([{ ...db, nodes: ["w1", "w1", "w2"], startSeconds: 40 }]);
  let fewest = 3;
  s.world.observe(() => {
    fewest = Math.min(fewest, s.truth.readyPods("StatefulSet shop/db"));
  });
  const command = (await s.drain()).exits(0);
  expect(command.waits("w1").join("\n")).toMatch(
    /shop\/db-\d cannot be evicted: PodDisruptionBudget shop\/db allows 0 disruptions \(2 pods are healthy, and 2 must stay so\)/,
  );
  expect([fewest, s.truth.readyPods("StatefulSet shop/db")]).toEqual([2, 3]);
});

it.each([
  ["drain", { ...db, budget: { minAvailable: 3 } }, "--accept budget-never-met", /^w1: drain gave up after 20s/],
  ["wait_for_workloads", { ...db, startSeconds: 200 }, "", /^w1: gave up after 2\ds waiting for StatefulSet shop\/db/],
])("takes a task's timeout as the limit of %s", async (step, workload, flags, message) => {
  const s = scenario({ workloads: [workload] });
  const tasks = PLAY.tasks.map((task) => (step in task ? { ...task, timeout: 20 } : task));
  const command = await s.run(`run ${s.write("limit.yml", [{ ...PLAY, tasks }])} --yes --json ${flags}`.trim());
  expect(command.exits(1).summary.failure.message).toMatch(message);
});

it.each([
  [false, []],
  [true, ["w1"]],
])("fails on a timeout, and uncordons only what it cordoned (cordoned before: %s)", async (cordoned, left) => {
  const s = draining([db], { of: { w1: { cordoned } } });
  const tighten = atStep("w1", "cordon", () => s.patch(DB_BUDGET, { spec: { minAvailable: 3 } }));
  const { summary } = (await s.drain("--drain-timeout 90s", tighten)).exits(1);
  expect(summary.failure).toMatchObject({
    message: "w1: drain gave up after 1m 30s",
    details: [
      "shop/db-0 cannot be evicted: PodDisruptionBudget shop/db allows 0 disruptions (3 pods are healthy, and 3 must stay so).",
    ],
  });
  expect([s.cordoned(), s.marks()]).toEqual([left, []]);

  s.patch(DB_BUDGET, { spec: { minAvailable: 2 } });
  await s.world.advance(5000);
  (await s.drain()).exits(0);
  expect(s.truth.podsOn("w1").map(({ metadata }) => metadata.name)).not.toContain("db-0");
});

it("gives each of its two tries up at once on a pod with two budgets", async () => {
  const s = draining([db]);
  const body = {
    kind: "PodDisruptionBudget",
    metadata: { namespace: "shop", name: "second" },
    spec: { maxUnavailable: 1, selector: { matchLabels: { app: "db" } } },
  };
  const add = atStep("w1", "cordon", () =>
    s.world.request({ method: "POST", path: DB_BUDGET.replace(/\/db$/, ""), body }),
  );
  expect((await s.drain("", add)).exits(1).summary.failure.details[0]).toMatch(
    /shop\/db-0 .*shop\/db and shop\/second/,
  );
  expect([s.evictions().length, s.cordoned()]).toEqual([2, []]);
});

describe("consent", () => {
  const workloads = [
    { name: "shop/bare", kind: "Pod", nodes: ["w1"] },
    { name: "shop/cache", replicas: 2, emptyDir: true, nodes: ["w1", "w2"] },
  ];

  it("is needed for a bare pod and for emptyDir data, and a bare pod is not waited for", async () => {
    const s = draining(workloads);
    expect((await s.drain()).exits(3).findings().toSorted()).toEqual([
      "emptydir-data shop/cache",
      "unmanaged-pod shop/bare",
    ]);
    (await s.drain("--accept emptydir-data")).exits(3);
    expect(s.writes()).toEqual([]);
    (await s.drain("--accept emptydir-data --accept unmanaged-pod:shop/bare")).exits(0);
    expect(s.evictions()).toHaveLength(2);
  });

  it("is asked again for a pod that came after the plan", async () => {
    const s = draining([db]);
    const body = {
      kind: "Pod",
      metadata: { namespace: "shop", name: "late" },
      spec: { nodeName: "w1", containers: [{ name: "a", image: "a" }] },
    };
    const add = atStep("w1", "cordon", () =>
      s.world.request({ method: "POST", path: "/api/v1/namespaces/shop/pods", body }),
    );
    expect((await s.drain("", add)).exits(1).summary.failure.fix).toContain("--accept unmanaged-pod:shop/late");
    expect([s.evictions(), s.cordoned()]).toEqual([[], []]);
  });
});

it("cuts a grace period short only for drain_grace_period, and the plan says whose", async () => {
  const s = draining([{ name: "shop/slow", replicas: 2, nodes: ["w1", "w2"], stopSeconds: 600 }], {
    vars: { drain_grace_period: 45 },
  });
  expect((await s.drain()).exits(0).findings("warning")).toContain("grace-period-cut shop/slow");
  expect(s.evictions().map(({ request }) => request.body.deleteOptions.gracePeriodSeconds)).toEqual([45]);
});

it("does not chase a pod that tolerates the cordon and comes straight back", async () => {
  const podSpec = { tolerations: [{ operator: "Exists" }] };
  const s = draining([{ name: "shop/sticky", nodeSelector: { "kubernetes.io/hostname": "w1" }, podSpec }]);
  (await s.drain()).exits(0);
  expect(s.evictions()).toHaveLength(1);
});

it("evicts nothing where kuberoll_drain is false", async () => {
  const s = draining([db], { vars: { kuberoll_drain: false } });
  expect((await s.upgrade()).exits(0).findings("warning")).toContain("drain-disabled w1");
  expect(s.evictions()).toEqual([]);
  s.expectUpgraded();
});

describe("--scale-up", () => {
  const single = [{ name: "shop/one", nodes: ["w1"], budget: { minAvailable: 1 }, startSeconds: 20 }];

  it("lets a guarded single replica move with no gap", async () => {
    const s = draining(single);
    expect((await s.drain()).exits(3).findings()).toEqual(["budget-never-met shop/one"]);
    let fewest = 1;
    s.world.observe(() => {
      fewest = Math.min(fewest, s.truth.readyPods("Deployment shop/one"));
    });
    (await s.drain("--scale-up shop/one")).exits(0);
    expect([fewest, s.replicas("one")]).toEqual([1, 1]);
  });

  it.each(["the same command", "abort"])("is undone after a kill by %s", async (way) => {
    const s = draining(single);
    s.when(
      () => s.replicas("one") === 2,
      () => s.world.sessions[0].kill(),
    );
    await s.drain("--scale-up all");
    expect(s.replicas("one")).toBe(2);
    (await (way === "abort" ? s.run("abort --yes") : s.drain("--scale-up all"))).exits(0);
    expect([s.replicas("one"), s.cordoned()]).toEqual([1, []]);
  });
});
