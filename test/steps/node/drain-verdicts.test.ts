import { describe, expect, it } from "vitest";
import { atStep, scenario } from "../../support/scenario.js";

const EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers";
const ON_W1 = { "kubernetes.io/hostname": "w1" };
const job = { name: "batch/report", kind: "Job", nodes: ["w1"] };
const cart = { name: "shop/cart", replicas: 2, nodes: ["w1", "w1"], startSeconds: 20 };
const closed = { name: "shop/db", kind: "StatefulSet", replicas: 2, nodes: ["w1", "w2"], budget: { minAvailable: 2 } };

/** Reboots w1, or the given hosts, and follows each workload's fewest ready pods. */
function rebooting(workloads, spec = {}) {
  const s = scenario({ workloads, ...spec });
  const fewest = {};
  s.world.observePods(() => {
    for (const { name, kind = "Deployment" } of workloads)
      fewest[name] = Math.min(fewest[name] ?? Infinity, s.truth.readyPods(`${kind} ${name}`));
  });
  return {
    ...s,
    fewest,
    reboot: (flags = "--limit w1", options?) => s.run(`run reboot --yes --json ${flags}`.trim(), options),
    phases: (name) =>
      s.truth
        .pods()
        .flatMap((it) => (it.metadata.name.startsWith(name) ? `${it.spec.nodeName} ${it.status.phase}` : [])),
    labelled: () =>
      s.truth.nodes().flatMap(({ metadata }) => (metadata.labels[EXCLUDED] === "true" ? metadata.name : [])),
  };
}

const evicted = ({ events }) =>
  events.flatMap((it) =>
    it.type === "pod-evicted" && !it.pod.startsWith("kube-system") ? it.pod.replace(/-.*/, "") : [],
  );
const foreseen = ({ events }) =>
  Object.fromEntries(events.findLast(({ plan }) => plan).plan.workloads.map((it) => [it.workload, it]));

describe("a Job", () => {
  it("finishes before anything is evicted", async () => {
    const s = rebooting([{ ...job, runSeconds: 200 }, cart]);
    const seen = [];
    const onEvent = ({ type }) => type === "pod-evicted" && seen.push(...s.phases("report"));
    const command = (await s.reboot(undefined, { onEvent })).exits(0);
    expect([...new Set(seen)]).toEqual(["w1 Succeeded"]);
    expect(command.findings("warning")).toContain("job-running batch/report");
    expect(evicted(command)).toEqual(["shop/cart", "shop/cart"]);
  });

  it("that outlasts the timeout is left running, and so is all else", async () => {
    const s = rebooting([{ ...job, runSeconds: 36_000 }, cart]);
    const command = (await s.reboot()).exits(1);
    expect(command.summary.failure.details[0]).toMatch(/batch\/report-\w+ is left to finish: Job report is running/);
    expect([evicted(command), s.phases("report"), s.cordoned()]).toEqual([[], ["w1 Running"], []]);
  });

  it.each([
    ["its failure policy", { ignoresDisruptions: true }, []],
    ["a rule", {}, [{ namespace: "batch", action: "evict" }]],
  ])("is evicted by leave of %s", async (_, own, kuberoll_drain_rules) => {
    const s = rebooting([{ ...job, runSeconds: 36_000, ...own }], { vars: { kuberoll_drain_rules } });
    expect(evicted((await s.reboot()).exits(0))).toEqual(["batch/report"]);
  });

  it("is waited for though it began after the plan, and tolerates the cordon", async () => {
    const s = rebooting([cart]);
    const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", name: "late", controller: true }];
    const spec = { nodeName: "w1", tolerations: [{ operator: "Exists" }], containers: [{ name: "a", image: "a" }] };
    const body = { kind: "Pod", metadata: { name: "late-1", ownerReferences }, spec };
    s.when(
      () => s.fewest["shop/cart"] === 1,
      () => s.world.request({ method: "POST", path: "/api/v1/namespaces/batch/pods", body }),
    );
    const before = [];
    const note = () => before.push(...s.phases("late"));
    (await s.reboot(undefined, atStep("w1", "reboot", note))).exits(0);
    expect(before).toEqual(["w1 Succeeded"]);
  });
});

describe("replicas with no PodDisruptionBudget", () => {
  it.each(["Deployment", "StatefulSet"])("of a %s keep one ready, as the plan says", async (kind) => {
    const s = rebooting([{ ...cart, kind, replicas: 3, nodes: ["w1", "w1", "w1"] }]);
    const command = (await s.reboot()).exits(0);
    expect(s.fewest["shop/cart"]).toBe(1);
    expect(foreseen(command)["shop/cart"]).toEqual({
      workload: "shop/cart",
      kind,
      ready: 3,
      podsMoved: 3,
      fewestReady: 1,
    });
  });

  it("keep one ready across nodes that are out together", async () => {
    const pairs = ["w2 w3", "w3 w4", "w2 w4", "w4 w5"].map((on, at) => ({
      ...cart,
      name: `shop/a${at}`,
      nodes: on.split(" "),
    }));
    const s = rebooting(pairs, { hosts: "cp1 w1 w2 w3 w4 w5" });
    (await s.reboot("--max-unavailable 4")).exits(0);
    expect([Object.values(s.fewest), s.mostCordoned() > 1]).toEqual([[1, 1, 1, 1], true]);
  });

  it("go down together where they have no other node, and the plan says so", async () => {
    const s = rebooting([{ ...cart, nodeSelector: ON_W1 }]);
    const command = (await s.reboot()).exits(0);
    expect(command.findings("warning")).toContain("replicas-together shop/cart");
    expect(foreseen(command)["shop/cart"]).toMatchObject({
      fewestReady: 0,
      downtime: expect.stringMatching(/^until w1 is back/),
    });
    expect([s.fewest["shop/cart"], s.truth.readyPods("Deployment shop/cart")]).toEqual([0, 2]);
  });

  it("are not held for a replacement that waits for their own volume", async () => {
    const s = rebooting([{ ...cart, volume: "csi", startSeconds: 200 }]);
    s.patch("/api/v1/namespaces/shop/persistentvolumeclaims/cart", { spec: { accessModes: ["ReadWriteOnce"] } });
    const command = (await s.reboot("--limit w1 --drain-timeout 30s")).exits(0);
    expect(foreseen(command)["shop/cart"].downtime).toMatch(/^until its claim cart has moved/);
  });

  it("keep their last ready pod if no replacement gets ready, until that is accepted", async () => {
    const s = rebooting([{ ...cart, startSeconds: 36_000 }]);
    const { failure } = (await s.reboot()).exits(1).summary;
    expect([failure.fix, s.fewest["shop/cart"]]).toEqual([
      expect.stringContaining("--accept last-ready-replica:shop/cart"),
      1,
    ]);
    await s.reboot("--limit w1 --accept last-ready-replica:shop/cart");
    expect(s.fewest["shop/cart"]).toBe(0);
  });

  it.each([
    ["", 0, "single-replica"],
    ["--scale-up shop/cart", 1, "temporary-scale-up"],
  ])("a single one, with '%s'", async (flag, fewest, id) => {
    const s = rebooting([{ ...cart, replicas: 1 }]);
    const command = (await s.reboot(`--limit w1 ${flag}`)).exits(0);
    expect(command.findings("warning")).toContain(`${id} shop/cart`);
    expect([s.fewest["shop/cart"], foreseen(command)["shop/cart"].fewestReady]).toEqual([fewest, fewest]);
    await s.world.advance(30_000);
    expect(s.phases("cart")).toEqual(["w2 Running"]);
  });

  it.each([
    ["all", 0],
    ["shop/cart", 1],
  ])("a single one whose strategy is Recreate, with --scale-up %s", async (names, fewest) => {
    const s = rebooting([{ ...cart, replicas: 1 }]);
    s.patch("/apis/apps/v1/namespaces/shop/deployments/cart", { spec: { strategy: { type: "Recreate" } } });
    const command = (await s.reboot(`--limit w1 --scale-up ${names}`)).exits(0);
    expect([s.fewest["shop/cart"], foreseen(command)["shop/cart"].fewestReady]).toEqual([fewest, fewest]);
  });
});

it("tries the pod that may stick first, and so loses no other", async () => {
  const s = rebooting([cart, { name: "shop/one", nodes: ["w1"] }, closed]);
  expect(evicted((await s.reboot("--limit w1 --accept budget-never-met")).exits(1))).toEqual([]);
});

describe("drain rules", () => {
  const ruled = (workloads, ...kuberoll_drain_rules) => rebooting(workloads, { vars: { kuberoll_drain_rules } });
  const single = (name) => ({ name: `shop/${name}`, nodes: ["w1"] });

  it("go by their order, each once the last has left", async () => {
    const s = ruled(
      ["a", "b", "c"].map(single),
      { selector: "app=a", action: "evict", order: 5 },
      { selector: { app: "c" }, action: "evict", order: -1 },
    );
    const left = [];
    const onEvent = ({ type, pod }) =>
      type === "pod-evicted" &&
      pod.startsWith("shop") &&
      left.push(s.truth.podsOn("w1").filter((it) => it.metadata.namespace === "shop").length);
    expect(evicted((await s.reboot(undefined, { onEvent })).exits(0))).toEqual(["shop/c", "shop/b", "shop/a"]);
    expect(left).toEqual([3, 2, 1]);
  });

  it("skip a pod, which needs no consent and brings no second drain", async () => {
    const s = ruled([{ name: "shop/bare", kind: "Pod", nodes: ["w1"] }], { namespace: "shop", action: "skip" });
    const command = (await s.reboot()).exits(0);
    expect([s.phases("bare"), command.text.includes("draining it again")]).toEqual([["w1 Running"], false]);
  });

  it("wait for a bare pod to end", async () => {
    const s = ruled([{ name: "shop/bare", kind: "Pod", nodes: ["w1"], runSeconds: 200 }], {
      action: "wait",
      namespace: "shop",
    });
    (await s.reboot()).exits(0);
    expect(s.phases("bare")).toEqual(["w1 Succeeded"]);
  });

  it("delete past a PodDisruptionBudget, but only after the timeout", async () => {
    const s = ruled([closed, { ...cart, budget: { minAvailable: 1 } }], { namespace: "shop", action: "delete" });
    const { events } = (await s.reboot("--limit w1 --drain-timeout 100s")).exits(0);
    expect(s.truth.harms.map(({ kind, subject }) => `${kind} ${subject}`)).toEqual(["pod-deleted shop/db-0"]);
    expect(events.find((it) => it.type === "step-finished" && it.step === "drain").seconds).toBeGreaterThan(100);
  });

  it("delete nothing on a node that another pod keeps anyway", async () => {
    const s = ruled([closed, { ...closed, name: "other/db" }], { namespace: "shop", action: "delete" });
    (await s.reboot("--limit w1 --accept budget-never-met")).exits(1);
    expect(s.truth.harms).toEqual([]);
  });

  it("reach a rehearsal of a saved plan", async () => {
    const s = ruled([closed, job], { selector: "app in (db)", action: "skip" });
    const file = `${s.directory}/plan.json`;
    (await s.plan(`--out ${file}`)).exits(0);
    expect(evicted((await s.run(`rehearse --plan ${file} --json`)).exits(0))).toEqual([]);
  });
});

it("does not reboot a guarded pod that came back, while its PodDisruptionBudget has no room", async () => {
  const podSpec = { tolerations: [{ operator: "Exists" }] };
  const s = rebooting([{ ...cart, podSpec, nodeSelector: ON_W1, budget: { minAvailable: 1 } }]);
  const { failure } = (await s.reboot("--limit w1 --accept budget-no-room")).exits(1).summary;
  expect([failure.details[0], s.fewest["shop/cart"]]).toEqual([
    expect.stringContaining("came back despite the cordon"),
    1,
  ]);
});

describe("load balancers", () => {
  const ingress = { name: "edge/ingress", kind: "DaemonSet" };
  async function labelledAtReboot(s) {
    const seen = [];
    const note = () => seen.push(...s.labelled());
    (await s.reboot(undefined, atStep("w1", "reboot", note))).exits(0);
    return seen;
  }

  it.each([true, false])("are told to leave a node only while it is out (drained: %s)", async (kuberoll_drain) => {
    const s = rebooting([ingress], { vars: { kuberoll_drain } });
    expect([await labelledAtReboot(s), s.labelled(), s.marks()]).toEqual([["w1"], [], []]);
  });

  it("keep someone else's label", async () => {
    const s = rebooting([ingress], { of: { w1: { labels: { [EXCLUDED]: "true" } } } });
    await labelledAtReboot(s);
    expect(s.labelled()).toEqual(["w1"]);
  });

  it.each([
    [ON_W1, []],
    [undefined, ["w1"]],
  ])("keep the only node that serves (nodeSelector %j)", async (nodeSelector, labelled) => {
    const s = rebooting([{ ...ingress, nodeSelector }]);
    const spec = { type: "LoadBalancer", externalTrafficPolicy: "Local", selector: { app: "ingress" } };
    s.world.request({
      method: "POST",
      path: "/api/v1/namespaces/edge/services",
      body: { metadata: { name: "in" }, spec },
    });
    expect(await labelledAtReboot(s)).toEqual(labelled);
  });
});
