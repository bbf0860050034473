import { expect, it } from "vitest";
import { DAY, manifest, NOW, ready, Scene } from "./support.js";

const on = (scene, name) => scene.hosts[name].facts.node;
const set = Object.assign;
const kill = (scene, name) => set(scene.hosts[name].node.status, { conditions: ready(false) });

it("finds nothing to warn of in a healthy cluster", () => {
  const scene = new Scene();
  scene.app("web", ["w1", "w2"], { minAvailable: 1 });
  expect(scene.findings().map(({ id }) => id)).toEqual(["left-alone"]);
});

it.each([
  [
    "blocker",
    "stray-manifest cp1",
    (s) => on(s, "cp1").manifests.push(manifest("kube-apiserver", "kube-apiserver.yaml.bak")),
  ],
  ["blocker", "manifest-missing cp1", (s) => on(s, "cp1").manifests.shift()],
  ["blocker", "static-pod-unready cp1", (s) => set(s.cluster.pods[1].status, { conditions: ready(false) })],
  ["blocker", "control-plane-unready cp1", (s) => kill(s, "cp1")],
  ["blocker", "dead-worker w2", (s) => [kill(s, "w2"), s.leaveOut("w2")]],
  ["blocker", "etcd-unhealthy cp1", (s) => set(s.etcd.value.members[0], { healthy: false })],
  ["blocker", "etcd-alarm cluster", (s) => s.etcd.value.alarms.push("NOSPACE")],
  ["warning", "etcd-no-spare cluster", (s) => s.etcd.value.members.push({ name: "cp2", healthy: true })],
  ["blocker", "certificate-expired cp1", (s) => set(on(s, "cp1").certificates[0], { expires: NOW - DAY })],
  ["warning", "certificate-expiring cp1", (s) => set(on(s, "cp1").certificates[0], { expires: NOW + DAY })],
  ["warning", "clock-skew w1", (s) => set(s.hosts.w1.facts.clock, { hostTime: NOW + 60_000 })],
  ["blocker", "clock-skew cp1", (s) => set(s.hosts.cp1.facts.clock, { hostTime: NOW - 600_000 })],
  ["blocker", "folder-read-only w1", (s) => set(on(s, "w1").disks[1], { readOnly: true })],
  ["blocker", "disk-space w2", (s) => set(on(s, "w2").disks[0], { freeBytes: 10.1 * 2 ** 30 })],
  ["blocker", "disk-space w1", (s) => set(on(s, "w1").disks[0], { freeBytes: 300 * 2 ** 20 })],
  ["blocker", "repository-missing w1", (s) => set(on(s, "w1").install, { repository: undefined })],
  [
    "blocker",
    "repository-legacy w1",
    (s) => [set(on(s, "w1").install.repository, { legacy: true }), s.target.packages.delete("w1")],
  ],
  ["warning", "repository-legacy w1", (s) => set(on(s, "w1").install.repository, { legacy: true })],
  ["blocker", "repository-key-expired w1", (s) => set(on(s, "w1").install.repository, { keyExpires: NOW - DAY })],
  ["warning", "repository-key-expiring w1", (s) => set(on(s, "w1").install.repository, { keyExpires: NOW + DAY })],
  ["blocker", "package-missing w1", (s) => set(s.target.packages.get("w1").get("1.33.4").value, { offered: false })],
  ["blocker", "image-missing cluster", (s) => set(s.target.images.value, { "kube-proxy:v1.33.4": "missing" })],
  ["warning", "package-install-interrupted w1", (s) => set(on(s, "w1").install, { interrupted: true })],
  ["blocker", "kubeadm-running w1", (s) => set(on(s, "w1"), { kubeadmRunning: true })],
  ["blocker", "check-skipped cluster", (s) => set(s, { etcd: { error: "timed out" } })],
  ["warning", "check-skipped cluster", (s) => set(s, { apiError: "refused" })],
  ["blocker", "check-skipped cluster", (s) => set(on(s, "w1"), { disks: null })],
])("gives %s %s, and nothing else", (severity, finding, plant) => {
  const scene = new Scene();
  plant(scene);
  expect(scene.of(severity)).toEqual([finding]);
  expect(scene.of(severity === "blocker" ? "warning" : "blocker")).toEqual([]);
});

it("does not blame an unfinished run's own work", () => {
  const scene = new Scene();
  kill(scene, "w1");
  scene.unfinished = { inProgress: [{ host: "w1", step: "restart_kubelet" }] };
  on(scene, "cp1").kubeadmRunning = true;
  scene.hosts.cp1.facts.jobs.push({ id: "kubeadm", running: true });
  kill(scene, "cp1");
  scene.etcd.value.members[0].healthy = false;
  const blockers = scene.findings().filter(({ severity }) => severity === "blocker");
  expect(blockers.map(({ id, transient }) => [id, transient])).toEqual([
    ["control-plane-unready", true],
    ["etcd-unhealthy", true],
  ]);
});

it("lets renew-certs run on a cluster whose certificates have expired", () => {
  const scene = new Scene({ path: [] });
  on(scene, "cp1").certificates[0].expires = NOW - DAY;
  scene.etcd.value.members[0].healthy = false;
  scene.apiError = "certificate has expired";
  expect(scene.of("blocker")).toEqual([]);
  expect(scene.find("certificate-expired").fix).toContain("kuberoll run renew-certs");
});

it("says only that there is no network plugin", () => {
  const scene = new Scene();
  for (const { status } of scene.cluster.nodes) {
    status.conditions = [{ type: "Ready", status: "False", message: "reason:NetworkPluginNotReady" }];
  }
  scene.app("dns", ["w1", "w2"], { minAvailable: 1 }, { healthy: false });
  expect([...scene.of("blocker"), ...scene.of("warning")]).toEqual(["no-network-plugin cluster"]);
  expect(scene.find("no-network-plugin").preflightIgnores).toEqual(["ControlPlaneNodesReady", "CreateJob"]);
});

it("has no blockers when nothing changes", () => {
  const scene = set(new Scene(), { changing: [] });
  kill(scene, "w1");
  expect(scene.of("blocker")).toEqual([]);
  expect(scene.of("warning")).toEqual(["dead-worker w1"]);
});

it("keeps a large cluster's findings few", () => {
  const workers = Array.from({ length: 200 }, (_, at) => `w${at}`);
  const scene = new Scene({ hosts: ["cp1", ...workers] });
  for (const name of workers) {
    on(scene, name).install.repository = undefined;
    scene.app(`solo-${name}`, [name]);
  }
  expect(scene.of("blocker")).toEqual(["repository-missing cluster"]);
  expect(scene.of("warning")).toHaveLength(26);
});

it.each([
  [70, 0, /just started/],
  [70, 3, /Read its log/],
  [600, 0, /Read its log/],
])("advises on an unready static pod that started %i s ago, after %i restarts", (seconds, restartCount, advice) => {
  const scene = new Scene();
  const state = { running: { startedAt: new Date(NOW - seconds * 1000).toISOString() } };
  set(scene.cluster.pods[1].status, { conditions: ready(false), containerStatuses: [{ restartCount, state }] });
  expect(scene.find("static-pod-unready")).toMatchObject({ severity: "blocker", fix: expect.stringMatching(advice) });
});

it.each([
  ["a renewed copy", NOW + 700 * DAY, []],
  ["the same copy", NOW - DAY, ["repository-key-expired w1"]],
  ["none", undefined, ["repository-key-expired w1"]],
])("judges an expired rpm key by what the repository offers: %s", (_, keyExpires, blockers) => {
  const scene = new Scene();
  set(set(on(scene, "w1").install, { kind: "dnf" }).repository, { keyExpires: NOW - DAY });
  set(scene.target.packages.get("w1").get("1.33.4").value, { keyExpires });
  expect(scene.of("blocker")).toEqual(blockers);
});

it.each([
  ["0%", 10.1, []],
  ["15%", 15.1, ["disk-space w2"]],
  ["5Gi", 5.1, ["disk-space w2"]],
  ["5Gi", 10.1, []],
])("goes by a kubelet that evicts below %s, with %d GiB of 100 free", (limit, free, blockers) => {
  const scene = new Scene();
  on(scene, "w2").disks[0].freeBytes = free * 2 ** 30;
  const content = `evictionHard: { nodefs.available: "${limit}" }`;
  on(scene, "w2").kubelet.config = { path: "/var/lib/kubelet/config.yaml", content };
  expect(scene.of("blocker")).toEqual(blockers);
});
