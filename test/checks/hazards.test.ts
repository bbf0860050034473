import { describe, expect, it } from "vitest";
import { slimPod } from "../../src/kube/slim.js";
import { NOW, pod, ready, Scene } from "./support.js";

const HOSTNAME = "kubernetes.io/hostname";
const SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const annotate = (pods, annotations) => pods.map((it) => Object.assign(it.metadata, { annotations }));
const withRules = (scene, ...drainRules) => Object.assign(scene.settings, { drainRules });
const db = (scene, options?, budget?) => scene.app("db", ["w1"], budget, options);

function blockersAfter(arrange) {
  const scene = new Scene();
  arrange(scene);
  return scene.of("blocker").map((it) => it.replace(" shop/db", ""));
}

describe("emptyDir data", () => {
  const volume = (name) => ({ volumes: [{ name, emptyDir: {} }] });

  it.each(["tmp-dir", "scratch-data", "istio-envoy", "workload-socket"])("takes %s for scratch", (name) => {
    expect(blockersAfter((s) => db(s, volume(name)))).toEqual([]);
  });

  it.each(["data", "templates", "uploads"])("asks before losing %s, unless it is marked", (name) => {
    expect(blockersAfter((s) => db(s, volume(name)))).toEqual(["emptydir-data"]);
    expect(blockersAfter((s) => annotate(db(s, volume(name)), { [SAFE]: "true" }))).toEqual([]);
  });

  it("asks twice for a bare pod with data, and not once it has finished", () => {
    const bare = pod("db", "w1", { owner: null, ...volume("data") });
    expect(blockersAfter((s) => s.cluster.pods.push(bare))).toEqual(["unmanaged-pod", "emptydir-data"]);
    bare.status.phase = "Succeeded";
    expect(blockersAfter((s) => s.cluster.pods.push(bare))).toEqual([]);
  });

  it.each([
    ["evict", ["emptydir-data"]],
    ["delete", ["emptydir-data"]],
    ["wait", []],
    ["skip", []],
  ])("with a rule to %s", (action, blockers) => {
    expect(blockersAfter((s) => [db(s, volume("data")), withRules(s, { action })])).toEqual(blockers);
  });
});

it.each([
  ["Karpenter's annotation", (s) => annotate(db(s), { "karpenter.sh/do-not-disrupt": "true" }), ["do-not-disrupt"]],
  ["the autoscaler's", (s) => annotate(db(s), { [SAFE]: "false" }), ["do-not-disrupt"]],
  ["Karpenter's, turned off", (s) => annotate(db(s), { "karpenter.sh/do-not-disrupt": "false" }), []],
  ["one with a budget", (s) => annotate(db(s, {}, { maxUnavailable: 1 }), { [SAFE]: "false" }), []],
  ["one with a rule", (s) => [annotate(db(s), { [SAFE]: "false" }), withRules(s, { action: "evict" })], []],
  ["one on a Job", (s) => annotate(db(s, { owner: "Job" }), { [SAFE]: "false" }), []],
  ["one on a DaemonSet", (s) => annotate(db(s, { owner: "DaemonSet" }), { [SAFE]: "false" }), []],
])("a pod that asks to stay: %s", (_, arrange, blockers) => {
  expect(blockersAfter(arrange)).toEqual(blockers);
});

describe("hostPath data", () => {
  const at = (path, type?) => ({ volumes: [{ name: "v", hostPath: { path, type } }] });
  const mounted = (...readOnly) =>
    readOnly.map((it, n) => ({ name: `c${n}`, volumeMounts: [{ name: "v", readOnly: it }] }));

  it.each([
    "/data",
    "/srv/catalog",
    "/var/lib/mysql",
    "/opt/blog/",
    "/etc/../home/db",
    "/data/kafka-logs",
    "/usr/local/mysql/data",
    "/libraries",
  ])("blocks on %s", (path) => {
    expect(blockersAfter((s) => db(s, at(path)))).toEqual(["hostpath-data"]);
  });

  it.each([
    "/",
    "/proc",
    "/etc/localtime",
    "/var/log/pods",
    "/var/lib/kubelet/plugins",
    "/opt/app/logs",
    "/srv/x.sock",
  ])("does not count %s", (path) => expect(blockersAfter((s) => db(s, at(path)))).toEqual([]));

  it.each([
    ["a socket", { ...at("/srv/agent", "Socket") }, []],
    ["read-only mounts", { ...at("/data"), containers: mounted(true, true) }, []],
    ["one mount that writes", { ...at("/data"), containers: mounted(true, undefined) }, ["hostpath-data"]],
    ["a pod tied to its node", { ...at("/data"), nodeSelector: { [HOSTNAME]: "w1" } }, []],
    ["a DaemonSet", { ...at("/data"), owner: "DaemonSet" }, []],
  ])("%s", (_, options, blockers) => {
    expect(blockersAfter((s) => db(s, options))).toEqual(blockers);
  });

  it("counts a hostPath PersistentVolume, unless that ties the pod to its node", () => {
    const claim = (nodeAffinity) => (s) => {
      db(s, { volumes: [{ name: "v", persistentVolumeClaim: { claimName: "c" } }] });
      s.cluster.claims.push({ metadata: { name: "c", namespace: "shop" }, spec: { volumeName: "pv" } });
      s.cluster.volumes.push({ metadata: { name: "pv" }, spec: { hostPath: { path: "/tmp/data" }, nodeAffinity } });
    };
    const matchExpressions = [{ key: HOSTNAME, operator: "In", values: ["w1"] }];
    expect(blockersAfter(claim(undefined))).toEqual(["hostpath-data"]);
    expect(blockersAfter(claim({ required: { nodeSelectorTerms: [{ matchExpressions }] } }))).toEqual([]);
  });
});

it("blocks on a pod whose node has lost the label that it needs", () => {
  const arrange = (label) => (s) => [
    db(s, { nodeSelector: { disk: "ssd" } }),
    Object.assign(s.hosts.w1.node.metadata.labels, label),
  ];
  expect(blockersAfter(arrange({}))).toEqual(["pod-stranded"]);
  expect(blockersAfter(arrange({ disk: "ssd" }))).toEqual([]);
});

describe("an image that is only in its node's cache", () => {
  const [TAG, DIGEST] = ["docker.io/library/app:1", "docker.io/library/app@sha256:0a"];
  const many = Array.from({ length: 50 }, (_, at) => [`other:${at}`]);
  const BLOCKS = ["image-only-on-node"];

  it.each([
    ["never pulled", { policy: "Never", w1: [[TAG, DIGEST]], registry: "available" }, BLOCKS],
    ["never pulled, and on every worker", { policy: "Never", w1: [[TAG]], w2: [[TAG]] }, []],
    ["never pulled, and tied to its node", { policy: "Never", w1: [[TAG]], nodeSelector: { [HOSTNAME]: "w1" } }, []],
    ["loaded by hand", { w1: [[TAG]] }, BLOCKS],
    ["loaded by kind", { w1: [["docker.io/library/import-2026-01-01@sha256:0a", TAG]] }, BLOCKS],
    ["loaded by hand, and in a registry", { w1: [[TAG]], registry: "available" }, []],
    ["loaded by hand, where the other's list is cut short", { w1: [[TAG]], w2: many }, []],
    ["pulled from a registry that wants a login", { w1: [[TAG, DIGEST]], registry: "unknown" }, []],
    ["since deleted from its registry", { w1: [[TAG, DIGEST]], registry: "missing" }, BLOCKS],
    ["deleted, and on every worker", { w1: [[TAG]], w2: [[TAG]], registry: "missing" }, []],
    ["deleted, and always pulled", { policy: "Always", w1: [[TAG]], w2: [[TAG]], registry: "missing" }, BLOCKS],
    [
      "hidden from those with no login",
      { w1: [[TAG, DIGEST]], registry: "missing", imagePullSecrets: [{ name: "s" }] },
      [],
    ],
    ["one that another pod fails to pull", { w1: [[TAG, DIGEST]], failsIn: "shop" }, BLOCKS],
    ["one that fails only with another namespace's login", { w1: [[TAG, DIGEST]], failsIn: "lab" }, []],
  ])("%s", (_, { policy = "IfNotPresent", w1, w2 = [], registry, failsIn, ...spec }, blockers) => {
    const containers = [{ name: "main", image: "app:1", imagePullPolicy: policy }];
    const arrange = (s) => {
      db(s, { containers, ...spec });
      for (const [name, images] of Object.entries({ w1, w2 }))
        s.hosts[name].node.status.images = images.map((names) => ({ names }));
      s.podImages = { "app:1": registry };
      if (!failsIn) return;
      const other = pod("other", "w2", { containers, healthy: false });
      other.metadata.namespace = failsIn;
      other.status.containerStatuses = [{ name: "main", state: { waiting: { reason: "ImagePullBackOff" } } }];
      s.cluster.pods.push(other);
    };
    expect(blockersAfter(arrange)).toEqual(blockers);
  });
});

it("takes an image to be on a node that runs it, though its list is cut short", () => {
  const containers = [{ name: "main", image: "app:1", imagePullPolicy: "Never" }];
  expect(blockersAfter((s) => s.app("db", ["w1", "w2"], undefined, { containers }))).toEqual([]);
});

it("blocks on a guarded pod that can only come back to its node", () => {
  const sticky = { tolerations: [{ operator: "Exists" }] };
  const arrange = (options) => (s) => s.app("db", ["w1", "w1"], { minAvailable: 1 }, options);
  expect(blockersAfter(arrange({ ...sticky, nodeSelector: { [HOSTNAME]: "w1" } }))).toEqual(["budget-no-room"]);
  expect(blockersAfter(arrange(sticky))).toEqual([]);
});

it.each([
  [
    "crashes",
    { containerStatuses: [{ state: { waiting: { reason: "CrashLoopBackOff" } } }] },
    10,
    ["last-ready-replica"],
  ],
  ["has long been unready", {}, 3600, ["last-ready-replica"]],
  ["has just started", {}, 10, []],
  ["has no room", { conditions: [{ type: "PodScheduled", status: "False" }] }, 3600, []],
])("the only ready replica, when the other %s", (_, status, age, blockers) => {
  const arrange = (s) => {
    const [, other] = s.app("db", ["w1", status.conditions ? undefined : "w2"]);
    other.status = { phase: "Running", conditions: ready(false), ...status };
    other.metadata.creationTimestamp = new Date(NOW - age * 1000).toISOString();
  };
  expect(blockersAfter(arrange)).toEqual(blockers);
});

describe("Jobs", () => {
  const IGNORE = { action: "Ignore", onPodConditions: [{ type: "DisruptionTarget" }] };
  const failsOn = (operator, ...values) => ({ action: "FailJob", onExitCodes: { operator, values } });

  it("are named with their ages", () => {
    const scene = new Scene();
    db(scene, { owner: "Job" })[0].metadata.creationTimestamp = new Date(NOW - 10 * 3_600_000).toISOString();
    expect(scene.find("job-running").message).toMatch(/^Job shop\/db has been running on w1 for 10h\. .* up to 5m/);
    expect(scene.checked().podsToMove).toEqual([]);
  });

  it.each([
    ["ignores disruptions", [IGNORE], false],
    ["first fails on an exit code of its own", [failsOn("In", 42), IGNORE], false],
    ["first fails on any exit code", [failsOn("NotIn", 0), IGNORE], true],
    ["counts disruptions", [{ ...IGNORE, action: "Count" }], true],
    ["says nothing of disruptions", [failsOn("In", 42)], true],
  ])("with a failure policy that %s", (_, rules, isAwaited) => {
    const scene = new Scene();
    db(scene, { owner: "Job" });
    scene.cluster.jobs = [{ metadata: { name: "db", namespace: "shop" }, spec: { podFailurePolicy: { rules } } }];
    expect(scene.find("job-running") !== undefined).toBe(isAwaited);
  });

  it.each([
    ["ContainerCreating", "containerStatuses", 10, true],
    ["ContainerCreating", "containerStatuses", 61, false],
    ["PodInitializing", "containerStatuses", 600, true],
    ["ImagePullBackOff", "containerStatuses", 0, false],
    ["ImagePullBackOff", "initContainerStatuses", 0, false],
  ])("whose pod has %s in %s after %d minutes", (reason, field, minutes, isAwaited) => {
    const scene = new Scene();
    const [pending] = db(scene, { owner: "Job" });
    pending.metadata.creationTimestamp = new Date(NOW - minutes * 60_000).toISOString();
    pending.status = slimPod({
      ...pending,
      status: { phase: "Pending", [field]: [{ state: { waiting: { reason } } }] },
    }).status;
    expect(scene.find("job-running") !== undefined).toBe(isAwaited);
  });
});

it("says what each rule matches, and which match nothing", () => {
  const scene = new Scene();
  scene.app("db", ["w1", "w2"], { minAvailable: 2 });
  const selector = { matchLabels: { app: "db" } };
  withRules(
    scene,
    { selector, action: "delete" },
    { namespace: "shop", action: "skip" },
    { namespace: "shpo", action: "wait" },
  );
  expect(
    scene
      .findings()
      .map(({ severity, message }) => `${severity}: ${message}`)
      .filter((it) => /rule|blocker/.test(it)),
  ).toEqual([
    "warning: Drain rule 2 (skip every pod in shop) matches no pod that an earlier rule has not taken.",
    "warning: Drain rule 3 (wait for every pod in shpo) matches no pod that a drain would move now.",
    expect.stringMatching(/^info: Drain rule 1 \(delete app=db\) matches 2 pods of shop\/db\. .* deleted, past/),
  ]);
});
