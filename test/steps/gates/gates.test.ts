import { createHash } from "node:crypto";
import { describe, expect, it } from "vitest";
import { isReady } from "../../../src/kube/objects.js";
import { atStep, isStep, NEW, OLD, scenario } from "../../support/scenario.js";

const THREE = "cp1 cp2 cp3 w1 w2";

describe("a node is done", () => {
  it("only once its kubelet, DaemonSet pods, devices, drivers and evicted workloads are back", async () => {
    const s = scenario({
      of: { w1: { allocatable: { "nvidia.com/gpu": "2" }, csiDrivers: ["csi.example.com"] } },
      workloads: [
        { name: "shop/web", replicas: 2, nodes: ["w1", "w2"], startSeconds: 120 },
        { name: "ops/agent", kind: "DaemonSet", startSeconds: 40 },
      ],
    });
    const seen = {};
    const onEvent = (event) => {
      if (isStep(event, "w1", "settle")) seen.reported = s.truth.node("w1").status.nodeInfo.kubeletVersion;
      if (isStep(event, "w1", "uncordon")) {
        seen.gpus = s.truth.node("w1").status.allocatable["nvidia.com/gpu"];
        seen.drivers = s.truth.objects("csiNodes").find(({ metadata }) => metadata.name === "w1").spec.drivers.length;
        seen.podsReady = s.truth.podsOn("w1").every(isReady);
      }
      if (isStep(event, "w2", "cordon")) seen.web = s.truth.readyPods("Deployment shop/web");
    };
    (await s.upgrade("", { onEvent })).exits(0);
    expect(seen).toEqual({ reported: `v${NEW}`, gpus: "2", drivers: 1, podsReady: true, web: 2 });
  });

  it("only once its DaemonSet pods are ready again, after a reboot", async () => {
    const s = scenario({ workloads: [{ name: "ops/agent", kind: "DaemonSet", startSeconds: 120 }] });
    let ready: number;
    const look = atStep("w1", "uncordon", () => (ready = s.truth.readyPods("DaemonSet ops/agent")));
    (await s.run("run reboot --yes --json --limit w1", look)).exits(0);
    expect(ready).toBe(3);
  });

  it("only once a CSI driver is back, on a node with no devices", async () => {
    const s = scenario({ of: { w1: { csiDrivers: ["csi.example.com"] } } });
    expect((await s.upgrade()).exits(0).waits("w1")).toContain("CSI driver csi.example.com to register");
  });

  it("only once the late restart of its static pods is over, and no drain starts without leaders", async () => {
    const s = scenario();
    let before: string;
    let atUncordon;
    const hadLeaders = [];
    s.intercept(
      ({ request, phase }) =>
        void (phase === "before" && request?.path.endsWith("/eviction") && hadLeaders.push(s.truth.hasLeaders)),
    );
    const onEvent = (event) => {
      if (isStep(event, "cp1", "restart_kubelet")) before = s.truth.host("cp1").staticPods.etcd.hash;
      if (isStep(event, "cp1", "uncordon")) atUncordon = s.truth.host("cp1");
    };
    (await s.upgrade("", { onEvent })).exits(0);
    expect(atUncordon.staticPods.etcd.hash).not.toBe(before);
    expect(atUncordon.servesApi).toBe(true);
    expect(new Set(hadLeaders)).toEqual(new Set([true]));
  });

  it("without waiting for what was unhealthy before, or for a Job", async () => {
    const s = scenario({
      workloads: [
        { name: "shop/broken", replicas: 2, neverReady: true },
        { name: "ops/broken-agent", kind: "DaemonSet", neverReady: true },
        { name: "shop/batch", kind: "Job", nodes: ["w1"], startSeconds: 3600 },
      ],
    });
    (await s.upgrade()).exits(0);
  });
});

it("stops before the next node when an evicted workload does not come back, and does not forget it", async () => {
  const s = scenario({ workloads: [{ name: "shop/web", replicas: 2, nodes: ["w1", "w2"], startSeconds: 3000 }] });
  for (const _attempt of [1, 2]) {
    const { failure } = (await s.upgrade()).exits(1).summary;
    expect(failure.message).toMatch(
      /^w1: gave up after 5m( 1s)? waiting for Deployment shop\/web to be ready again \(1 of 2/,
    );
    expect([s.kubelets().w2, s.cordoned()]).toEqual([OLD, []]);
  }
});

it("says which static pod kubeadm is at", async () => {
  const waits = (await scenario().upgrade()).exits(0).waits("cp1");
  expect(waits.filter((reason) => reason.startsWith("kubeadm"))).toEqual(
    ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"].map((pod) => `kubeadm to upgrade ${pod}`),
  );
});

it("checks the cluster's endpoint from a worker after each of several control planes", async () => {
  const s = scenario({ hosts: THREE });
  const breakEndpoint = atStep("cp1", "kubeadm_upgrade", () =>
    s.when(
      () => s.truth.host("cp1").isKubeadmRunning,
      () => s.world.scriptHttp("/readyz", 0),
    ),
  );
  expect((await s.upgrade("", breakEndpoint)).exits(1).summary.failure.message).toMatch(/^cp1: .* to answer from w1/);
  expect(s.truth.host("cp2").manifests["kube-apiserver"]).toBe(OLD);
});

describe("etcd", () => {
  it("blocks the plan with an alarm", async () => {
    const s = scenario();
    s.world.setEtcdAlarms(["NOSPACE"]);
    expect((await s.upgrade()).exits(3).findings()).toEqual(["etcd-alarm cluster"]);
  });

  it.each([
    ["an alarm", (s) => s.world.setEtcdAlarms(["NOSPACE"]), /NOSPACE/],
    ["a member that is down", (s) => s.world.writeFile("cp3", "/etc/kubernetes/manifests/etcd.yaml", undefined), /cp3/],
  ])("keeps the next control plane from changing with %s", async (_what, harm, message) => {
    const s = scenario({ hosts: THREE });
    const strike = atStep("cp1", "kubeadm_upgrade", () => harm(s), "step-finished");
    const { failure } = (await s.upgrade("-e kuberoll_ready_timeout=200s", strike)).exits(1).summary;
    expect(failure.message).toMatch(message);
    expect(s.truth.host("cp2").manifests["kube-apiserver"]).toBe(OLD);
  });

  it("is copied to the admin host, whole", async () => {
    const s = scenario({ hosts: "cp1" });
    const { backups } = (await s.upgrade()).exits(0).summary;
    const saved = [...s.truth.adminFiles().values()].map((data) => createHash("sha256").update(data).digest("hex"));
    expect(backups.map(({ kind, sha256 }) => [kind, sha256])).toEqual([
      ["etcd", saved[0]],
      ["config", saved[1]],
    ]);
  });

  it("stops the run before kubeadm if the snapshot is damaged, and keeps no such file", async () => {
    const s = scenario({ hosts: "cp1" });
    const alter = (host) => ({
      async *etcdSnapshot() {
        for await (const chunk of host.etcdSnapshot()) yield chunk.subarray(1);
      },
    });
    expect((await s.upgrade("", { alter })).exits(1).summary.failure.message).toContain("does not match its checksum");
    expect([s.truth.adminFiles().size, s.truth.host("cp1").installed.kubeadm]).toEqual([0, OLD]);
  });
});

describe("a kubelet that cannot start", () => {
  it.each([
    ["w1", NEW, {}, OLD],
    ["w1", NEW, { unitAwaitsKubelet: true }, OLD],
    ["cp1", NEW, {}, OLD],
    ["cp1", NEW, { unitAwaitsKubelet: true }, OLD],
    ["w1", OLD, {}, "1.32.2"],
  ])("is rolled back on %s (to %s, %j), the next is untouched, and a rerun finishes", async (name, to, unit, from) => {
    const s = scenario({ version: from, of: { [name]: { brokenKubelet: to, ...unit } } });
    const { failure } = (await s.upgrade(`--to ${to}`)).exits(1).summary;
    expect(failure).toMatchObject({
      host: name,
      details: [expect.stringContaining(`v${from} kubelet and its configuration are back`)],
    });
    expect(failure.logs[0].lines.length).toBeGreaterThan(0);
    expect(s.truth.host(name)).toMatchObject({ kubelet: from, installed: { kubelet: from } });
    expect(s.truth.host(name).held).toHaveLength(3);
    expect([isReady(s.truth.node(name)), s.cordoned(), s.marks()]).toEqual([true, [], []]);
    expect(s.truth.host("w2").installed).toEqual({ kubeadm: from, kubelet: from, kubectl: from });

    s.world.breakKubelet(name, undefined);
    (await s.upgrade(`--to ${to}`)).exits(0);
    s.expectUpgraded(to);
  });

  it("is not called rolled back on the word of a stale Ready", async () => {
    const s = scenario({ of: { w1: { brokenKubelet: NEW } } });
    const onEvent = ({ message }) => message?.includes("going back") && s.world.breakKubelet("w1", OLD);
    const { failure } = (await s.upgrade("", { onEvent })).exits(1).summary;
    expect(failure.details).toEqual([`Going back to v${OLD} failed too: w1: the v${OLD} kubelet keeps exiting`]);
    expect(s.cordoned()).toEqual(["w1"]);
  });

  it("gets a service task's retries when systemctl itself fails", async () => {
    const s = scenario({ of: { w1: { brokenKubelet: OLD, unitAwaitsKubelet: true } } });
    const restart = { service: { name: "kubelet", state: "restarted" }, retries: 1, delay: 1 };
    const book = s.write("restart.yml", [{ hosts: "w1", tasks: [restart] }]);
    const onEvent = ({ reason }) => reason?.includes("try 1 of 2 failed") && s.world.breakKubelet("w1", undefined);
    (await s.run(`run ${book} --yes --json`, { onEvent })).exits(0);
    expect(s.truth.host("w1").kubelet).toBe(OLD);
  });

  it("is not hidden by a Node that still reads Ready after a reboot", async () => {
    const s = scenario({ of: { w1: { brokenKubelet: OLD } } });
    expect((await s.run("run reboot --yes --json --limit w1,w2")).exits(1).summary.failure.host).toBe("w1");
    expect(s.cordoned()).toEqual(["w1"]);
  });
});
