import { describe, expect, it } from "vitest";
import { NOW, pod, ready, Scene } from "./support.js";

const HOSTNAME = "kubernetes.io/hostname";
const term = (app) => ({ labelSelector: { matchLabels: { app } }, topologyKey: HOSTNAME });
const required = (kind, app) => ({
  affinity: { [kind]: { requiredDuringSchedulingIgnoredDuringExecution: [term(app)] } },
});
const NO_ROOM = ["budget-no-room shop/db"];
const NEVER = ["budget-never-met shop/db"];
const UNHEALTHY = ["budget-unhealthy-pod shop/db"];
const ONE = { minAvailable: 1 };

function spoil(target, phase = "Running") {
  target.status = { phase, conditions: ready(false) };
}

function pin(scene, pods) {
  for (const { metadata, spec } of pods) {
    const { name } = metadata;
    const nodeSelectorTerms = [{ matchExpressions: [{ key: HOSTNAME, operator: "In", values: [spec.nodeName] }] }];
    spec.volumes = [{ name: "data", persistentVolumeClaim: { claimName: name } }];
    scene.cluster.claims.push({ metadata: { name, namespace: "shop" }, spec: { volumeName: name } });
    scene.cluster.volumes.push({ metadata: { name }, spec: { nodeAffinity: { required: { nodeSelectorTerms } } } });
  }
}

describe("what sticks a drain, and its near miss", () => {
  it.each([
    ["minAvailable equal to replicas", (s) => s.app("db", ["w1", "w2"], { minAvailable: 2 }), NEVER],
    ["minAvailable below replicas", (s) => s.app("db", ["w1", "w1"], ONE), []],
    ["maxUnavailable 0", (s) => s.app("db", ["w1", "w2"], { maxUnavailable: 0 }), NEVER],
    ["minAvailable 51% of 2", (s) => s.app("db", ["w1", "w2"], { minAvailable: "51%" }), NEVER],
    ["maxUnavailable 1% of 2", (s) => s.app("db", ["w1", "w2"], { maxUnavailable: "1%" }), []],
    [
      "a share of a Job, which is waited for",
      (s) => s.app("db", ["w1", "w2"], { maxUnavailable: 1 }, { owner: "Job" }),
      [],
    ],
    [
      "a share of a Job that a rule evicts",
      (s) => [
        s.app("db", ["w1", "w2"], { maxUnavailable: 1 }, { owner: "Job" }),
        Object.assign(s.settings, { drainRules: [{ action: "evict" }] }),
      ],
      NEVER,
    ],
    ["a budget on DaemonSet pods", (s) => s.app("db", ["w1"], ONE, { owner: "DaemonSet" }), []],
    ["a closed budget on a node that is left out", (s) => [s.app("db", ["w1"], ONE), s.leaveOut("w1")], []],
    ["an unready pod that uses the slack", (s) => spoil(s.app("db", ["w1", "w2"], ONE)[0]), UNHEALTHY],
    ["an unready pod with slack to spare", (s) => spoil(s.app("db", ["w1", "w2", "w2"], ONE)[0]), []],
    ["only unready pods", (s) => s.app("db", ["w1", "w2"], ONE, { healthy: false }), UNHEALTHY],
    [
      "only unready pods, with AlwaysAllow",
      (s) => s.app("db", ["w1", "w2"], { ...ONE, unhealthyPodEvictionPolicy: "AlwaysAllow" }, { healthy: false }),
      [],
    ],
    ["a Pending pod", (s) => spoil(s.app("db", ["w1"], ONE)[0], "Pending"), []],
    ["two budgets", (s) => [s.app("db", ["w1", "w2"], ONE), s.budget("all", {}, ONE)], ["budget-overlap shop/db"]],
    [
      "two budgets on a Pending pod",
      (s) => [spoil(s.app("db", ["w1"], ONE)[0], "Pending"), s.budget("all", {}, ONE)],
      [],
    ],
    ["a selector for one node", (s) => s.app("db", ["w1", "w1"], ONE, { nodeSelector: { [HOSTNAME]: "w1" } }), NO_ROOM],
    ["local volumes on one node", (s) => pin(s, s.app("db", ["w1", "w1"], ONE)), NO_ROOM],
    ["local volumes on two nodes", (s) => pin(s, s.app("db", ["w1", "w2"], ONE)), []],
    ["anti-affinity with slack", (s) => s.app("db", ["w1", "w2"], ONE, required("podAntiAffinity", "db")), []],
    [
      "another pod's anti-affinity",
      (s) => [s.app("db", ["w1", "w1"], ONE), s.app("x", ["w2"], undefined, required("podAntiAffinity", "db"))],
      NO_ROOM,
    ],
    [
      "affinity to a pod that stays",
      (s) => [
        s.app("x", ["w1"], undefined, { owner: "DaemonSet" }),
        s.app("db", ["w1", "w1"], ONE, required("podAffinity", "x")),
      ],
      NO_ROOM,
    ],
    [
      "affinity to a pod that moves too",
      (s) => [s.app("db", ["w1", "w1"], ONE, required("podAffinity", "x")), s.app("x", ["w1"])],
      [],
    ],
    [
      "a hard spread",
      (s) =>
        s.app(
          "db",
          ["w1", "w1", "w2"],
          { minAvailable: 2 },
          {
            topologySpreadConstraints: [{ ...term("db"), maxSkew: 1, whenUnsatisfiable: "DoNotSchedule" }],
          },
        ),
      [...NO_ROOM, "pod-stranded shop/db"],
    ],
    [
      "too little CPU",
      (s) => [s.app("db", ["w1", "w1"], ONE, { cpu: "2" }), s.app("x", ["w2"], undefined, { cpu: "2001m" })],
      NO_ROOM,
    ],
    [
      "just enough CPU",
      (s) => [s.app("db", ["w1", "w1"], ONE, { cpu: "2" }), s.app("x", ["w2"], undefined, { cpu: "2" })],
      [],
    ],
    [
      "room made by preemption",
      (s) => [s.app("db", ["w1", "w1"], ONE, { cpu: "2" }), s.app("x", ["w2"], undefined, { cpu: "4", priority: -1 })],
      [],
    ],
    [
      "a host port in use",
      (s) => {
        const containers = [{ name: "main", ports: [{ hostPort: 80 }] }];
        s.app("db", ["w1", "w1"], ONE, { containers });
        s.app("x", ["w2"], undefined, { containers, owner: "DaemonSet" });
      },
      [...NO_ROOM, "pod-stranded shop/db"],
    ],
    [
      "a cordon on the other node",
      (s) => [s.app("db", ["w1", "w1"], ONE), Object.assign(s.hosts.w2.node.spec, { unschedulable: true })],
      NO_ROOM,
    ],
    ["a bare pod", (s) => s.cluster.pods.push(pod("debug", "w1", { owner: null })), ["unmanaged-pod shop/debug"]],
    [
      "emptyDir data",
      (s) => s.app("db", ["w1", "w2"], ONE, { volumes: [{ name: "data", emptyDir: {} }] }),
      ["emptydir-data shop/db"],
    ],
    [
      "a memory-backed emptyDir",
      (s) => s.app("db", ["w1"], undefined, { volumes: [{ name: "data", emptyDir: { medium: "Memory" } }] }),
      [],
    ],
  ])("%s", (_, plant, blockers) => {
    const scene = new Scene();
    plant(scene);
    expect(scene.of("blocker")).toEqual(blockers);
    expect(scene.find("check-skipped")).toBeUndefined();
  });

  it("follows pods to the nodes that are drained later", () => {
    const scene = new Scene();
    scene.app("db", ["w1", "w2"], ONE);
    scene.hosts.w1.node.spec.unschedulable = true;
    expect(scene.find("budget-no-room").message).toMatch(/drain of w2 .*a cordon/);
    scene.hosts.w1.node.metadata.annotations = { "kuberoll.io/cordoned": "{}" };
    expect(scene.of("blocker")).toEqual([]);
  });

  it("blocks on a pod that cannot return to a node that stays cordoned", () => {
    const scene = new Scene();
    pin(scene, scene.app("db", ["w1", "w2"]));
    expect(scene.of("blocker")).toEqual([]);
    scene.hosts.w1.node.spec.unschedulable = true;
    expect(scene.of("blocker")).toEqual(["pod-stranded shop/db"]);
  });

  it("finds the one node with room in a full cluster", () => {
    const workers = Array.from({ length: 300 }, (_, at) => `w${at}`);
    const scene = new Scene({ hosts: ["cp1", ...workers] });
    for (const on of workers.slice(0, -1)) scene.app(`on-${on}`, [on, on], ONE, { cpu: "2" });
    expect(scene.of("blocker")).toEqual([]);
    scene.app("last", ["w299", "w299"], ONE, { cpu: "2" });
    expect(scene.of("blocker")).toContain("budget-no-room shop/on-w0");
  });
});

describe("ways past a blocker", () => {
  it("scales up a guarded single replica only where a second fits and helps", () => {
    const blockers = (budget, options) => {
      const scene = new Scene();
      scene.settings.scaleUp = ["shop/db"];
      scene.app("db", ["w1"], budget, { owner: "Deployment", ...options });
      return [...scene.of("blocker"), ...scene.of("warning")];
    };
    expect(blockers(ONE)).toEqual(["temporary-scale-up shop/db"]);
    expect(blockers(ONE, { owner: "StatefulSet" })).toEqual(NEVER);
    expect(blockers({ maxUnavailable: 0 })).toEqual(NEVER);
    expect(blockers(ONE, { nodeSelector: { [HOSTNAME]: "w1" } })).toEqual(NEVER);
  });

  it.each([
    ["drain-disabled cp1", ["cp1", "w1"], { drain: false }],
    ["single-node cp1", ["cp1"], {}],
  ])("warns of %s, and forecasts no drain", (warning, hosts, settings) => {
    const scene = Object.assign(new Scene({ hosts }), { settings });
    scene.app("db", ["cp1"], ONE);
    expect(scene.of("blocker")).toEqual([]);
    expect(scene.of("warning")).toContain(warning);
  });
});

it("warns of downtime, webhooks, stuck pods and cut grace periods", () => {
  const scene = new Scene();
  scene.settings.maxGraceSeconds = 30;
  scene.app("hook", ["w1"]);
  scene.app("slow", ["w1", "w2"], undefined, { terminationGracePeriodSeconds: 300 });
  scene.app("old", ["w1"], ONE)[0].metadata.deletionTimestamp = new Date(NOW - 600_000).toISOString();
  scene.cluster.services.push({ metadata: { namespace: "shop", name: "gate" }, spec: { selector: { app: "hook" } } });
  scene.cluster.webhooks.push({
    webhooks: [{ name: "a", clientConfig: { service: { namespace: "shop", name: "gate" } } }],
  });
  expect(scene.of("blocker")).toEqual([]);
  expect(scene.of("warning")).toEqual([
    "webhook-single-pod shop/gate",
    "single-replica shop/hook",
    "pod-stuck-terminating shop/old-0",
    "grace-period-cut shop/slow",
  ]);
});

describe("operators' budgets", () => {
  it.each([
    [["w1", "w2"], "warning", "operator-budget shop/pg-primary"],
    [["w1"], "blocker", "operator-budget-stuck shop/pg-primary"],
  ])("CloudNativePG on %j", (nodes, severity, finding) => {
    const scene = new Scene();
    for (const [at, each] of scene.app("pg", nodes, undefined, { owner: "Cluster" }).entries()) {
      each.metadata.labels = { "cnpg.io/cluster": "pg", role: at ? "replica" : "primary" };
    }
    scene.budget("pg-primary", { "cnpg.io/cluster": "pg", role: "primary" }, ONE);
    scene.operators.postgresClusters.push({
      metadata: { namespace: "shop", name: "pg" },
      spec: { instances: nodes.length },
    });
    expect(scene.of(severity)).toEqual([finding]);
    expect(scene.of("blocker")).toHaveLength(severity === "blocker" ? 1 : 0);
  });

  it("Longhorn blocks only on a last replica that its policy guards", () => {
    const scene = new Scene();
    scene.app("instance-manager-a", ["w1"], ONE, { owner: "InstanceManager" });
    const replica = (nodeID) => ({
      metadata: { name: nodeID },
      spec: { volumeName: "v", nodeID, healthyAt: "x", failedAt: "" },
    });
    scene.operators.longhornReplicas.push(replica("w1"), replica("w2"));
    expect(scene.of("blocker")).toEqual([]);
    scene.operators.longhornReplicas.pop();
    expect(scene.of("blocker")).toEqual(["operator-budget-stuck shop/instance-manager-a"]);
    scene.operators.longhornSettings.push({ metadata: { name: "node-drain-policy" }, value: "always-allow" });
    expect(scene.of("blocker")).toEqual([]);
  });

  it("Rook blocks only while an OSD is down", () => {
    const scene = new Scene();
    scene.app("rook-ceph-osd-host-w1", ["w1", "w1"], { maxUnavailable: 0 });
    const ceph = { health: "HEALTH_OK" };
    scene.operators.cephClusters.push({ metadata: { namespace: "shop", name: "ceph" }, status: { ceph } });
    expect(scene.of("blocker")).toEqual([]);
    Object.assign(ceph, { health: "HEALTH_WARN", details: { OSD_DOWN: {} } });
    expect(scene.of("blocker")).toEqual(["operator-budget-stuck shop/rook-ceph-osd-host-w1"]);
  });
});
