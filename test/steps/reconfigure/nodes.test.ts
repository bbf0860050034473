import { describe, expect, it } from "vitest";
import { KILLED } from "../../support/scenario.js";
import { apiFlags, args, CONFIG, cluster, HA, kubelet, proxy, setUp } from "./support.js";

const MAX_PODS = kubelet({ maxPods: 150 });
const STATIC = kubelet({ cpuManagerPolicy: "static", kubeReserved: { cpu: "500m" } });
const CPU_STATE = { "/var/lib/kubelet/cpu_manager_state": '{"policyName":"none"}' };
const uids = ({ truth }, prefix = "") =>
  truth.pods().flatMap(({ metadata }) => (metadata.name.startsWith(prefix) ? metadata.uid : []));
const drained = (command) => command.json.steps.flatMap(({ step, host }) => (step === "drain" ? host : []));

describe("kubelets", () => {
  it("take maxPods without a drain, and keep their own settings", async () => {
    const it = setUp();
    await it.edit("w2", CONFIG, (text) => `${text}# ticket 7\npodPidsLimit: 4096\n`);
    const before = uids(it);
    (await it.reconfigure(MAX_PODS)).exits(0);
    expect(it.truth.nodes().map(({ status }) => status.allocatable?.pods)).toEqual(["150", "150", "150"]);
    expect([uids(it), it.mostCordoned(), it.stored("kubelet-config")?.maxPods]).toEqual([before, 0, 150]);
    expect(it.truth.file("w2", CONFIG)).toContain("# ticket 7\npodPidsLimit: 4096");
    expect((await it.dryRun(MAX_PODS)).json.steps).toEqual([]);
    (await it.reconfigure(kubelet({ maxPods: null }))).exits(0);
    expect([it.config("w1").maxPods, it.stored("kubelet-config")?.maxPods]).toEqual([undefined, undefined]);
  });

  it("are drained for a new CPU policy, whose state file goes", async () => {
    const it = setUp({ of: { w1: { files: CPU_STATE } } });
    expect(drained(await it.dryRun(STATIC))).toEqual(["cp1", "w1", "w2"]);
    (await it.reconfigure(STATIC)).exits(0);
    expect([it.config("w1").cpuManagerPolicy, it.marks(), it.truth.harms]).toEqual(["static", [], []]);
    (await it.plan()).exits(0);
  });

  it("are drained for maxPods only where more pods run", async () => {
    const workloads = [{ name: "shop/web", replicas: 16 }];
    const it = setUp({ workloads });
    const most = Math.max(...["w1", "w2"].map((name) => it.truth.podsOn(name).length));
    expect(drained(await it.dryRun(kubelet({ maxPods: most })))).toEqual([]);
    expect(drained(await it.dryRun(kubelet({ maxPods: 8 })))).toEqual(["w1", "w2"]);
    expect((await it.dryRun(kubelet({ maxPods: 3 }))).findings()).toEqual(["pods-over-limit cp1"]);
  });

  it("go back to the old file, and into service, if they do not start", async () => {
    const it = setUp();
    const before = it.state();
    const { text } = (await it.reconfigure(kubelet({ cpuManagerPolicy: "static" }))).exits(1);
    expect(text).toContain("unable to determine reserved CPU");
    expect([it.state(), it.cordoned(), new Set(it.called("restartKubelet"))]).toEqual([before, [], new Set(["cp1"])]);
    (await it.reconfigure(STATIC)).exits(0);
    expect([it.config("cp1").cpuManagerPolicy, it.cordoned()]).toEqual(["static", []]);
  });

  it("have their settings stored only once a stuck worker has them too", async () => {
    const it = setUp({ workloads: [{ name: "shop/db", replicas: 1, nodes: ["w1"], budget: { minAvailable: 1 } }] });
    const maps = it.configMaps();
    (await it.reconfigure(STATIC, "--accept budget-never-met --accept budget-no-room --drain-timeout 60s")).exits(1);
    expect([it.config("w1").cpuManagerPolicy, it.config("w2").cpuManagerPolicy]).toEqual([undefined, "static"]);
    expect(it.configMaps()).toEqual(maps);
  });

  it("are put back by abort", async () => {
    const it = setUp();
    const before = it.state();
    const command = it.begin(kubelet({ cpuManagerPolicy: "static" }));
    it.when(
      () => !it.truth.host("cp1").kubelet,
      () => command.kill(),
    );
    (await command.done).exits(KILLED);
    (await it.run("abort --yes")).exits(0);
    expect([it.state(), it.cordoned(), it.kubelets().cp1]).toEqual([before, [], "1.32.3"]);
  });

  const DEFAULTS = "/etc/default/kubelet";
  it.each([
    [{ [DEFAULTS]: "KUBELET_EXTRA_ARGS=--max-pods=60" }, ["setting-overridden w1"]],
    [{ [DEFAULTS]: "KUBELET_EXTRA_ARGS=--max-pods=150 --v=2" }, []],
    [{ [DEFAULTS]: "KUBELET_EXTRA_ARGS=--config-dir=/d", "/d/1.conf": "maxPods: 60" }, ["setting-overridden w1"]],
    [{ "/etc/kubernetes/patches/kubeletconfiguration.yaml": "maxPods: 60" }, ["setting-overridden w1"]],
    [{ "/etc/kubernetes/patches/kubeletconfiguration.yaml": "podPidsLimit: 60" }, []],
  ])("with %j have the blockers %j", async (files, blockers) => {
    expect((await setUp({ of: { w1: { files } } }).dryRun(MAX_PODS)).findings()).toEqual(blockers);
  });

  it.each([
    [{ mergeDefaultEvictionSettings: true }, "settings.yaml:2: mergeDefaultEvictionSettings is unknown to it"],
    [{ featureGates: { DynamicKubeletConfig: true } }, "unrecognized feature gate"],
    [{ evictionHard: { "memory.available": "1Gi" } }, "drops its default thresholds for nodefs.available"],
  ])("block %j", async (fields, words) => {
    expect((await setUp().dryRun(kubelet(fields))).exits(3).text).toContain(words);
  });

  it("are Kubespray's to change, where it built them", async () => {
    const it = setUp({ of: { w1: { builder: "kubespray" } } });
    expect((await it.dryRun(MAX_PODS)).findings()).toEqual(["kubelet-config-elsewhere w1"]);
  });
});

it("names a worker that keeps its old settings, and reaches it later", async () => {
  const it = setUp({ hosts: "cp1 w1 w2 w3" });
  it.world.cut("w3", 600_000);
  const first = (await it.reconfigure(MAX_PODS, "--accept host-unreachable")).exits(0);
  expect([first.stdout, it.stored("kubelet-config").maxPods]).toEqual([
    expect.stringContaining("kubelet-config changes without w3"),
    150,
  ]);
  await it.world.advance(660_000);
  expect((await it.reconfigure(MAX_PODS)).exits(0).findings("warning").join()).not.toContain("reconfigure-limited");
  (await it.plan()).exits(0);
});

describe("kube-proxy", () => {
  it("has each pod replaced, and keeps the setting through an upgrade", async () => {
    const it = setUp();
    const before = uids(it, "kube-proxy");
    (await it.reconfigure(proxy({ ipvs: { strictARP: true } }))).exits(0);
    expect(uids(it, "kube-proxy").filter((uid) => !before.includes(uid))).toHaveLength(3);
    expect([it.called("writeFile"), it.truth.harms]).toEqual([[], []]);
    (await it.upgrade()).exits(0);
    expect((await it.dryRun(proxy({ ipvs: { strictARP: true } }))).json.steps).toEqual([]);
  });

  it.each([
    ["windowsRunAsService", 1],
    ["leftOver", 0],
  ])("goes back if it passes over a field of the file: %s", async (field, code) => {
    const it = setUp();
    const maps = it.configMaps();
    const body = `"Using lenient decoding as strict decoding failed" err="strict decoding error: unknown field \\"${field}\\""`;
    const alter = (host) => ({
      apiGet: async (path, options) => (path.includes("/log?") ? { status: 200, body } : host.apiGet(path, options)),
    });
    const { text } = (await it.reconfigure(proxy({ windowsRunAsService: true }), "", { alter })).exits(code);
    const isBack = it.configMaps()["kube-proxy"]["config.conf"] === maps["kube-proxy"]["config.conf"];
    expect([/settings.yaml:2.* is unknown to this cluster's kube-proxy/.test(text), isBack]).toEqual([
      code === 1,
      code === 1,
    ]);
  });

  it("goes back after one pod if that exits, and on abort", async () => {
    const it = setUp();
    const [maps, before] = [it.configMaps(), uids(it, "kube-proxy")];
    const standing = () => [it.configMaps(), it.truth.readyPods("DaemonSet kube-system/kube-proxy")];
    expect((await it.reconfigure(proxy({ mode: "ipvss" }))).exits(1).text).toContain("exits with the new settings");
    expect(standing()).toEqual([maps, 3]);
    expect(uids(it, "kube-proxy").filter((uid) => before.includes(uid))).toHaveLength(2);

    const command = it.begin(proxy({ mode: "ipvss" }));
    it.when(
      () => standing()[1] === 2,
      () => command.kill(),
    );
    (await command.done).exits(KILLED);
    (await it.run("abort --yes")).exits(0);
    expect(standing()).toEqual([maps, 3]);
  });
});

it.each([HA, "cp1 w1"])("resumes on %s, wherever it is killed", { timeout: 300_000 }, async (hosts) => {
  const control = { ...apiFlags({ v: "2" }), ...cluster({ scheduler: args({ "bind-address": "0.0.0.0" }) }) };
  const settings = [control, hosts === HA ? STATIC : MAX_PODS, proxy({ mode: "ipvs" })];
  const whole = setUp({ hosts });
  (await whole.reconfigure(settings)).exits(0);
  const isChange = ({ writes, method }) => writes && !/Lock|tidy/.test(method);
  const total = whole.calls.filter(isChange).length;

  for (let at = 1; at < total; at += hosts === HA ? 13 : 2) {
    const it = setUp({ hosts });
    const before = uids(it, "kube-proxy");
    const command = it.begin(settings);
    it.when(
      () => it.calls.filter(isChange).length >= at,
      () => command.kill(),
    );
    await command.done;
    (await it.reconfigure(settings)).exits(0);
    expect([it.state(), it.marks(), it.truth.harms], `killed at ${at}`).toEqual([whole.state(), [], []]);
    expect(uids(it, "kube-proxy").filter((uid) => before.includes(uid))).toEqual([]);
    for (const { name } of it.truth.hosts()) expect(it.called("restartKubelet")).toContain(name);
  }
});
