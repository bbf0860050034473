import { describe, expect, it } from "vitest";
import { atStep, scenario } from "../../support/scenario.js";

const EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers";
const ON_W1 = { "kubernetes.io/hostname": "w1" };
const ANY_TAINT = [{ operator: "Exists" }];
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

describe("a Job that came after the plan", () => {
  function start(s, name, image, tolerations?) {
    const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", name: "late", controller: true }];
    const spec = { nodeName: "w1", tolerations, containers: [{ name: "a", image }] };
    const body = { kind: "Pod", metadata: { name, ownerReferences }, spec };
    s.world.request({ method: "POST", path: "/api/v1/namespaces/batch/pods", body });
  }

  it("keeps its node from a reboot while it starts pod after pod there", async () => {
    const s = rebooting([]);
    let count = 0;
    const next = () => start(s, `late-${++count}`, "a", ANY_TAINT);
    const ended = new Set();
    s.world.observePods(({ metadata, status }) => {
      if (status.phase === "Succeeded" && ended.size < ended.add(metadata.name).size) queueMicrotask(next);
    });
    const { summary } = (await s.reboot(undefined, atStep("w1", "cordon", next))).exits(1);
    expect(summary.failure.message).toBe("w1: pods keep starting on it despite the cordon");
  });

  it("is not waited for once it turns out unable to start", async () => {
    const s = rebooting([]);
    const add = atStep("w1", "drain", () => start(s, "late-1", "broken"));
    const command = (await s.reboot(undefined, add)).exits(0);
    expect([evicted(command), command.summary.seconds < 200]).toEqual([["batch/late"], true]);
  });
});

describe("replicas with no PodDisruptionBudget", () => {
  it("of their own keep one ready, though one that they share would let all go", async () => {
    const labels = { team: "x" };
    const other = { name: "shop/till", replicas: 3, nodes: ["w2", "w2", "w2"], labels, budget: { minAvailable: 1 } };
    const s = rebooting([{ ...cart, labels }, other]);
    const command = (await s.reboot()).exits(0);
    expect([s.fewest["shop/cart"], foreseen(command)["shop/cart"].fewestReady]).toEqual([1, 1]);
  });

  it("do not hold a drain for a pod that someone has deleted", async () => {
    const s = rebooting([{ ...cart, startSeconds: 250 }]);
    const path = (pod) => `/api/v1/namespaces/shop/pods/${pod.metadata.name}?gracePeriodSeconds=0`;
    const left = () => s.truth.podsOn("w1").filter(({ metadata }) => metadata.namespace === "shop");
    s.when(
      () => left().length === 1,
      () => s.world.request({ method: "DELETE", path: path(left()[0]) }),
    );
    const { events } = (await s.reboot("--limit w1 --drain-timeout 60s")).exits(0);
    expect(events.filter(({ outcome }) => outcome === "failed")).toEqual([]);
  });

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
    expect(events.filter(({ deleted }) => deleted).map(({ pod }) => pod)).toEqual(["shop/db-0"]);
    expect(events.find((it) => it.type === "step-finished" && it.step === "drain").seconds).toBeGreaterThan(100);
  });

  it("delete replicas one after the other, so that one stays ready", async () => {
    const s = ruled([{ ...cart, budget: { minAvailable: 2 } }], { namespace: "shop", action: "delete" });
    const command = (await s.reboot()).exits(0);
    expect([s.fewest["shop/cart"], foreseen(command)["shop/cart"].fewestReady, s.truth.harms.length]).toEqual([
      1, 1, 2,
    ]);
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

it("keeps a PodDisruptionBudget whose pods come back a moment after the drain", async () => {
  const db = { ...closed, nodes: ["w5", "w5"], budget: { maxUnavailable: 1 }, startSeconds: 20, volume: "csi" };
  const other = { ...cart, nodes: ["w3", "w4"], startSeconds: 60, budget: { maxUnavailable: 1 } };
  const s = rebooting([other, { ...db, podSpec: { tolerations: ANY_TAINT } }], { hosts: "cp1 w1 w2 w3 w4 w5" });
  const command = await s.reboot("--max-unavailable 2");
  expect([s.fewest["shop/db"], command.text.includes("to detach. No pod")]).toEqual([1, false]);
});

it.each([{ kuberoll_drain: false }, { kuberoll_drain_rules: [{ action: "skip" }] }])(
  "waits for pods that restart in place before the next node, with %j",
  async (vars) => {
    const s = rebooting([{ ...cart, nodes: ["w1", "w2"], startSeconds: 120 }], { vars });
    (await s.reboot("")).exits(0);
    expect(s.fewest["shop/cart"]).toBe(1);
  },
);

it("foresees that pods restart on a node that is not drained", async () => {
  const groups = { g: { hosts: "w2", vars: { kuberoll_drain: false } } };
  const s = rebooting([{ ...cart, budget: { minAvailable: 1 } }], { groups });
  const command = (await s.reboot("")).exits(0);
  expect([s.fewest["shop/cart"], foreseen(command)["shop/cart"].downtime]).toEqual([
    0,
    "if it restarts with w2, where it is not evicted",
  ]);
});

it("says how to change a setting when a saved plan's drain sticks", async () => {
  const s = rebooting([{ ...job, runSeconds: 36_000 }]);
  (await s.plan(`--out ${s.directory}/plan.json`)).exits(0);
  const { summary } = (await s.run(`upgrade --plan ${s.directory}/plan.json --yes --json`)).exits(1);
  expect(summary.notes.join()).toContain("leave --plan out");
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
