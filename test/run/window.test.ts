import { expect, it } from "vitest";
import { atStep, KILLED, NEW, OLD, scenario } from "../support/scenario.js";

const WORKERS = ["w1", "w2", "w3", "w4", "w5", "w6"];
const BAN = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const onEach = (more) => WORKERS.map((node) => ({ name: `shop/on-${node}`, nodes: [node], ...more(node) }));
const contested = (name, nodes, budget = { minAvailable: 1 }) => ({ name: `shop/${name}`, replicas: 2, nodes, budget });
const orderOf = (events) =>
  events.filter(({ type, play }) => type === "host-started" && play === "Upgrade the workers").map(({ host }) => host);

/** Six workers behind a control plane that is upgraded already. */
function workers({ of = {}, ...spec } = {}) {
  const behind = Object.fromEntries(WORKERS.map((name) => [name, { version: OLD, ...of[name] }]));
  const s = scenario({ hosts: `cp1 ${WORKERS.join(" ")}`, version: NEW, of: behind, workloads: [], ...spec });
  const together = new Set<string>();
  s.world.observe(({ type }) => type === "effect" && together.add(s.cordoned().join(" ")));
  return { ...s, together: () => [...together].filter(Boolean) };
}

it.each(["3", "50%"])("sends a canary alone, then slides a window of %s", async (width) => {
  const s = workers({ workloads: onEach((node) => ({ stopSeconds: node === "w2" ? 300 : 15 })) });
  (await s.upgrade(`--max-unavailable ${width}`)).exits(0);
  expect(s.together().filter((names) => names.includes("w1"))).toEqual(["w1"]);
  expect(s.together()).toContain("w2 w3 w4");
  expect(s.together().some((names) => /w2.*w6/.test(names))).toBe(true);
  expect(s.mostCordoned()).toBe(3);
  s.expectUpgraded();
});

it("takes one zone at a time", async () => {
  const s = workers({ of: Object.fromEntries(WORKERS.map((name, at) => [name, { zone: "ab"[at % 2] }])) });
  (await s.upgrade("--max-unavailable 3")).exits(0);
  expect(s.together().filter((names) => /w[135]/.test(names) && /w[246]/.test(names))).toEqual([]);
  expect(s.mostCordoned()).toBe(3);
});

it.each([
  [
    "whose pods share a budget",
    {
      workloads: [
        { name: "shop/db", replicas: 2, nodes: ["w2", "w3"], budget: { maxUnavailable: 1 }, stopSeconds: 20 },
      ],
    },
  ],
  ["of a group with a limit", { groups: { storage: { hosts: "w2 w3", vars: { kuberoll_group_max_unavailable: 1 } } } }],
])("keeps apart nodes %s", async (_which, spec) => {
  const s = workers(spec);
  (await s.upgrade("--max-unavailable 3")).exits(0);
  expect(s.together().filter((names) => names.includes("w2 w3"))).toEqual([]);
  expect(s.mostCordoned()).toBe(3);
});

it("keeps them apart while the budget counts a stopping pod beside its replacement", async () => {
  const s = workers({ workloads: [{ ...contested("db", ["w2", "w3"]), stopSeconds: 300 }] });
  (await s.upgrade("--max-unavailable 3")).exits(0);
  expect(s.together().filter((names) => names.includes("w2 w3"))).toEqual([]);
});

it("begins early with the nodes that a budget keeps apart, so that they do not trail one by one", async () => {
  const s = workers({ workloads: [contested("db", ["w5", "w6"]), ...onEach(() => ({ stopSeconds: 15 }))] });
  const { events } = (await s.upgrade("--max-unavailable 3")).exits(0);
  expect(orderOf(events).slice(0, 4)).toEqual(["w1", "w5", "w2", "w3"]);
});

it("finishes the nodes that a killed run left cordoned before any that a budget would hurry", async () => {
  const s = workers({
    workloads: [contested("db", ["w5", "w6"], { maxUnavailable: 2 }), ...onEach(() => ({ stopSeconds: 15 }))],
  });
  const command = s.start(`upgrade --yes --json --to ${NEW} --max-unavailable 3`);
  s.when(
    () => ["w2", "w3", "w4"].every((name) => s.truth.host(name).installed.kubelet === NEW),
    () => command.kill(),
  );
  (await command.done).exits(KILLED);
  s.patch("/apis/policy/v1/namespaces/shop/poddisruptionbudgets/db", { spec: { maxUnavailable: 1 } });
  const { events } = (await s.upgrade("--max-unavailable 2")).exits(0);
  expect(orderOf(events)).toEqual(["w2", "w3", "w4", "w5", "w6"]);
});

it("finishes a zone before it hurries a node of the next", async () => {
  const of = Object.fromEntries(WORKERS.map((name, at) => [name, { zone: at < 3 ? "a" : "b" }]));
  const s = workers({ of, workloads: [contested("db", ["w5", "w6"])] });
  const { events } = (await s.upgrade("--max-unavailable 3")).exits(0);
  expect(orderOf(events)).toEqual(["w1", "w2", "w3", "w5", "w4", "w6"]);
});

it("takes out no more than the rest can absorb", async () => {
  const workloads = [
    { name: "shop/big", replicas: 5, nodes: WORKERS.slice(1), requests: { cpu: "7" }, stopSeconds: 20 },
  ];
  const s = workers({ workloads });
  let mostPending = 0;
  s.world.observe(() => {
    const pending = s.truth
      .pods()
      .filter(({ status }) => status.conditions?.some((it) => it.type === "PodScheduled" && it.status === "False"));
    mostPending = Math.max(mostPending, pending.length);
  });
  (await s.upgrade("--max-unavailable 3")).exits(0);
  expect(mostPending).toBe(0);
});

it("counts a node that goes NotReady against the budget", async () => {
  const s = workers({ workloads: onEach(() => ({ stopSeconds: 70 })) });
  const { failure } = (
    await s.upgrade(
      "",
      atStep("w1", "drain", () => s.world.stopKubelet("w6")),
    )
  ).exits(1).summary;
  expect(failure.message).toContain("w6 to be back");
  expect(s.together()).toEqual(["w1"]);
});

it("moves a pod once when an upgraded node has room for it", async () => {
  const s = workers({ workloads: onEach(() => ({})).slice(1) });
  const { events } = (await s.upgrade("--max-unavailable 3")).exits(0);
  expect(events.filter(({ type, pod }) => type === "pod-evicted" && pod.startsWith("shop/"))).toHaveLength(5);
});

it("keeps the autoscaler off a node in progress, and leaves other people's taints and annotations", async () => {
  const taints = [{ key: "dedicated", value: "db", effect: "NoSchedule" }];
  const s = workers({ of: { w3: { taints } } });
  s.patch("/api/v1/nodes/w2", { metadata: { annotations: { [BAN]: "true" } } });
  s.patch("/api/v1/nodes/w4", { metadata: { annotations: { [BAN]: "false" } } });
  let during: string[];
  (
    await s.upgrade(
      "",
      atStep("w1", "drain", () => (during = s.marks())),
    )
  ).exits(0);
  expect(during).toEqual(expect.arrayContaining([`w1 ${BAN}`, "w6 kuberoll.io/awaiting-maintenance"]));
  expect(WORKERS.map((name) => s.truth.node(name).metadata.annotations?.[BAN])).toEqual([
    undefined,
    "true",
    undefined,
    "false",
    undefined,
    undefined,
  ]);
  expect(s.truth.node("w3").spec.taints).toEqual(taints);
});

it("lets the nodes under way finish when one fails, begins no other, and takes its taint off", async () => {
  const s = workers({
    of: { w2: { brokenKubelet: NEW } },
    workloads: onEach((node) => ({ stopSeconds: node === "w3" ? 600 : 1 })),
  });
  (await s.upgrade("--max-unavailable 2")).exits(1);
  expect([s.cordoned(), s.marks()]).toEqual([[], []]);
  expect(s.kubelets()).toMatchObject({ w1: NEW, w2: OLD, w4: OLD, w5: OLD, w6: OLD });
});

it("never takes two control planes, whatever the playbook and the flag say", async () => {
  const s = scenario({ hosts: "cp1 cp2 cp3", workloads: [] });
  const book = s.write("rash.yml", [{ hosts: "all", serial: "100%", tasks: [{ reboot: null }] }]);
  let mostDown = 0;
  s.world.observe(() => {
    mostDown = Math.max(mostDown, s.truth.hosts().filter(({ isEtcdUp }) => !isEtcdUp).length);
  });
  (await s.run(`run ${book} --yes --max-unavailable 3`)).exits(0);
  expect(mostDown).toBe(1);
});
