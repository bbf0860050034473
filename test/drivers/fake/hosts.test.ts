import { expect, test } from "vitest";
import { fakeHosts } from "../../../src/drivers/fake/index.js";
import { isReady } from "../../../src/kube/objects.js";
import type { Node } from "../../../src/kube/types.js";
import { DAY } from "../../../src/util/duration.js";
import { kubeadmJob, runJob, setUp, stage, TARGET } from "./support.js";

const API_MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml";

test.for([1, 3])("a careful upgrade of %i control planes does no harm", async (count) => {
  const { upgrade, truth, world, pods } = setUp({ hosts: fakeHosts(count, 2) });
  const seen = { api: new Set(), web: new Set() };
  world.observe(() => {
    seen.api.add(truth.isApiUp);
    seen.web.add(truth.readyPods("Deployment shop/web"));
  });
  await upgrade();
  expect(new Set(truth.nodes().map((node) => node.status.nodeInfo.kubeletVersion))).toEqual(new Set([`v${TARGET}`]));
  expect(pods("kube-system/kube-proxy").map((pod) => pod.spec.containers[0]?.image)).toEqual(
    Array(count + 2).fill(`registry.k8s.io/kube-proxy:v${TARGET}`),
  );
  expect(truth.harms).toEqual([]);
  expect(seen.api.has(false)).toBe(count === 1);
  expect(seen.web.has(0)).toBe(false);
});

test("static pods restart after the new kubelet reads Ready, and the leaders return later still", async () => {
  const { kubeadm, newKubelet, until, truth, evict, pods } = setUp();
  await kubeadm("cp1", "apply");
  await until(() => truth.hasLeaders);
  const before = truth.host("cp1").staticPods.etcd?.hash;
  await newKubelet("cp1");
  await until(() => truth.node("cp1")?.status.nodeInfo.kubeletVersion === `v${TARGET}`);
  expect(truth.host("cp1").staticPods.etcd).toMatchObject({ hash: before, ready: true });
  await until(() => !truth.isApiUp);
  await until(() => truth.isApiUp);
  expect(truth.host("cp1").staticPods.etcd?.hash).not.toBe(before);
  for (const pod of pods("shop/").slice(0, 1)) evict(pod);
  expect(truth.harms).toMatchObject([{ kind: "eviction-without-leader" }]);
});

test("a kubelet that cannot start reads Ready for a while, and can be put back", async () => {
  const { world, host, truth, newKubelet, until } = setUp();
  const ready = () => isReady(truth.node("w1") as Node);
  world.breakKubelet("w1", "1.33");
  await host("w1").saveKubelet("1.32.3");
  await newKubelet("w1");
  await world.advance(40_000);
  expect(ready()).toBe(true);
  await until(() => !ready());
  expect(await host("w1").kubeletLog(5)).toContain("cannot start");
  await runJob(host("w1"), { kind: "restore-kubelet", version: "1.32.3", hold: [] });
  await host("w1").restartKubelet();
  await until(ready);
  expect(truth.host("w1").kubelet).toBe("1.32.3");
});

test("devices and CSI drivers return after the Node is Ready", async () => {
  const hosts = [...fakeHosts(1, 0), { name: "w1", allocatable: { "nvidia.com/gpu": "2" }, csiDrivers: ["ebs"] }];
  const { world, truth } = setUp({ hosts });
  const plugins = () => [
    truth.node("w1")?.status.allocatable?.["nvidia.com/gpu"],
    truth.objects("csiNodes")[1]?.spec.drivers?.length,
  ];
  world.restartKubelet("w1");
  await world.advance(5000);
  expect(plugins()).toEqual(["0", undefined]);
  await world.advance(20_000);
  expect(plugins()).toEqual(["2", 1]);
});

test("a crash between kubeadm's two moves leaves the manifest only in its backup", async () => {
  const { world, host, truth, until, kubeadm } = setUp();
  await stage(host("cp1"));
  await host("cp1").startJob("up", kubeadmJob("apply"));
  await until(() => !truth.file("cp1", API_MANIFEST));
  world.crash("cp1");
  await world.advance(120_000);
  const { node } = await host("cp1").facts();
  expect((await host("cp1").jobStatus("up")).state).toBe("lost");
  expect((await kubeadm("cp1", "apply")).code).toBe(1);
  await host("cp1").restoreManifest(node?.kubeadmBackups[0] ?? "");
  await until(() => truth.hasLeaders);
  expect((await kubeadm("cp1", "apply")).code).toBe(0);
});

test("kubeadm refuses to skip a minor, and `node` follows kubeadm-config", async () => {
  const { kubeadm, truth } = setUp();
  expect((await kubeadm("cp1", "apply", { version: "1.34.3" })).stderr).toContain("too high");
  expect((await kubeadm("cp1", "node")).code).toBe(0);
  expect(truth.host("cp1").manifests["kube-apiserver"]).toBe("1.32.3");
});

test.for([
  ["exit-0-without-upgrading", 0, "1.32.3"],
  ["exit-1-after-upgrading", 1, TARGET],
] as const)("kubeadm can %s", async ([fault, code, version]) => {
  const { world, kubeadm, truth } = setUp();
  world.failKubeadm("cp1", fault);
  expect([(await kubeadm("cp1", "apply")).code, truth.configuredVersion]).toEqual([code, version]);
});

test("kubeadm undoes hand edits, applies patches and copies proxies", async () => {
  const { world, kubeadm, truth } = setUp();
  world.writeFile("cp1", API_MANIFEST, truth.file("cp1", API_MANIFEST)?.replace("NodeRestriction", "ByHand"));
  world.writeFile(
    "cp1",
    "/p/kube-apiserver+json.json",
    '[{"op":"add","path":"/spec/containers/0/command/-","value":"--v=4"}]',
  );
  await world.advance(60_000);
  await kubeadm("cp1", "apply", { patchesDir: "/p", proxyEnvironment: { https_proxy: "http://proxy" } });
  expect(truth.file("cp1", API_MANIFEST)).toMatch(/--v=4.*https_proxy/s);
  expect(truth.file("cp1", API_MANIFEST)).not.toContain("ByHand");
});

test.for([
  [[], 3],
  [["addon/kube-proxy"], 0],
] as const)("skipping %j leaves %i pods of a removed kube-proxy", async ([skipPhases, count]) => {
  const { kubeadm, pods } = setUp({ removedAddons: ["kube-proxy"] });
  await kubeadm("cp1", "apply", { skipPhases });
  expect(pods("kube-system/kube-proxy")).toHaveLength(count);
});

test("an install that is cut short drops the holds and must be repaired", async () => {
  const { world, host } = setUp();
  await stage(host("w1"));
  const { bootId } = await host("w1").facts();
  await host("w1").startJob("install", { kind: "install", version: TARGET, packages: ["kubelet"], hold: ["kubelet"] });
  await host("w1").reboot(bootId);
  await world.advance(60_000);
  const facts = await host("w1").facts();
  expect(facts.bootId).not.toBe(bootId);
  expect(facts.node?.install).toMatchObject({ held: [], interrupted: true });
  await runJob(host("w1"), { kind: "repair-packages", hold: ["kubelet"] });
  expect((await host("w1").facts()).node?.install).toMatchObject({ held: ["kubelet"], interrupted: false });
});

test.for([
  ["nginx:1", true],
  ["broken:1", false],
])("a manifest with image %s becomes a mirror pod", async ([image, ready]) => {
  const { world, host, pods } = setUp();
  const pod = { kind: "Pod", metadata: { name: "mine" }, spec: { containers: [{ name: "c", image }] } };
  await host("w1").writeFile("/etc/kubernetes/manifests/mine.yaml", JSON.stringify(pod));
  await world.advance(30_000);
  expect(pods("default/mine-w1").map(isReady)).toEqual([ready]);
});

test("renewed certificates are served only after the containers restart", async () => {
  const { world, host, truth, until } = setUp({ certificateDays: -1 });
  const served = () => host("cp1").servedCertificateExpiry("127.0.0.1", 6443);
  await expect(host("cp1").apiGet("/readyz")).rejects.toThrow("expired");
  await runJob(host("cp1"), { kind: "renew-certificates" });
  expect(await served()).toBeLessThan(world.now);
  for (const { id } of await host("cp1").staticContainers()) await host("cp1").stopContainer(id);
  await until(() => truth.hasLeaders);
  expect(await served()).toBeGreaterThan(world.now + 300 * DAY);
});

test("the API survives one of three control planes, but not two", async () => {
  const { world, host } = setUp({ hosts: fakeHosts(3, 1) });
  world.die("cp2");
  expect((await host("cp1").apiGet("/readyz")).status).toBe(200);
  world.die("cp3");
  expect((await host("cp1").apiGet("/readyz")).status).toBe(500);
  await expect(host("cp1").apiGet("/api/v1/nodes")).rejects.toThrow("nothing came for 15s");
});

test("an API server lingers for a minute after one SIGTERM, and ends on a second", async () => {
  const { world, truth, signalApiServer } = setUp({ hosts: fakeHosts(3, 2) });
  for (const name of ["cp1", "cp2", "cp2"]) await signalApiServer(name);
  const serving = () => ["cp1", "cp2"].map((name) => truth.host(name).servesApi);
  await world.advance(50_000);
  expect(serving()).toEqual([false, true]);
  await world.advance(35_000);
  expect(serving()).toEqual([true, true]);
});
