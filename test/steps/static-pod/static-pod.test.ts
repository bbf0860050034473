import { describe, expect, it } from "vitest";
import { stepDriver } from "../modules/driver.js";

const FOLDER = "/etc/kubernetes/manifests";
const PATH = `${FOLDER}/proxy.yaml`;
const pod = (image) =>
  `apiVersion: v1\nkind: Pod\nmetadata:\n  name: proxy\nspec:\n  containers:\n    - name: main\n      image: ${image}\n`;
const [OLD, NEW, BROKEN] = [pod("nginx:1.27.0"), pod("nginx:1.28.0"), pod("broken:1.0.0")];

async function withOldPod() {
  const driver = stepDriver();
  driver.world.writeFile("w1", PATH, OLD);
  await driver.world.advance(60_000);
  return { ...driver, proxy: () => driver.truth.host("w1").staticPods.proxy };
}

it("adds, changes and removes a pod, keeping backups outside the kubelet's folder", async () => {
  const { apply, plan, truth } = stepDriver();
  const proxy = () => truth.host("w1").staticPods.proxy;
  expect(await plan("w1", "static_pod", { content: OLD })).toMatchObject({ isNeeded: true, detail: `add ${PATH}` });
  await apply("w1", "static_pod", { content: OLD });
  expect(proxy()).toMatchObject({ version: "1.27.0", ready: true });
  expect(await plan("w1", "static_pod", { content: OLD })).toMatchObject({ isNeeded: false });
  expect(await apply("w1", "static_pod", { content: OLD })).toMatchObject({ changed: false });

  expect((await plan("w1", "static_pod", { content: NEW })).diff).toMatch(/^\+.*nginx:1.28.0/m);
  const { backup_file } = await apply("w1", "static_pod", { content: NEW });
  expect(proxy()).toMatchObject({ version: "1.28.0", ready: true });
  expect(backup_file).toMatch(/^\/var\/lib\/kuberoll\/manifests\//);
  expect(truth.file("w1", backup_file)).toBe(OLD);

  await apply("w1", "static_pod", { name: "proxy", state: "absent" });
  expect([proxy(), truth.file("w1", PATH)]).toEqual([undefined, undefined]);
  expect(await plan("w1", "static_pod", { name: "proxy", state: "absent" })).toMatchObject({ isNeeded: false });
});

it("puts the old pod back when the new one does not come up", async () => {
  const { apply, truth, proxy } = await withOldPod();
  const error = await apply("w1", "static_pod", { content: BROKEN }).catch((thrown) => thrown);
  expect(error.message).toMatch(/default\/proxy did not come up.*Image/);
  expect(error.logs[0].lines[0]).toMatch(/^main: .*Image/);
  expect(truth.file("w1", PATH)).toBe(OLD);
  expect(proxy()).toMatchObject({ version: "1.27.0", ready: true });
});

it("removes a new pod that does not come up", async () => {
  const { apply, truth } = stepDriver();
  await expect(apply("w1", "static_pod", { content: BROKEN })).rejects.toThrow(/did not come up/);
  expect(truth.file("w1", PATH)).toBeUndefined();
});

it("does not pass a pod that reads ready and then crashes", async () => {
  const { apply, world, truth, proxy } = await withOldPod();
  const other = world.open().host({ name: "w1" });
  const crash = async () => {
    for (const { id } of await other.staticContainers()) await other.stopContainer(id);
  };
  world.observe(({ type }) => type === "static-pod-ready" && proxy().version === "1.28.0" && world.after(4000, crash));
  await expect(apply("w1", "static_pod", { content: NEW })).rejects.toThrow(/did not come up/);
  expect(truth.file("w1", PATH)).toBe(OLD);
});

it("rolls back the only API server with the API away", async () => {
  const { apply, truth } = stepDriver();
  const old = truth.file("cp1", `${FOLDER}/kube-apiserver.yaml`);
  const content = old.replace(/image: .*/, "image: broken:1");
  await expect(apply("cp1", "static_pod", { content })).rejects.toThrow(/did not come up/);
  expect(truth.file("cp1", `${FOLDER}/kube-apiserver.yaml`)).toBe(old);
  expect(truth.isApiUp).toBe(true);
});

it("changes comments without waiting for a new pod", async () => {
  const { apply, truth, proxy } = await withOldPod();
  const { hash } = proxy();
  await apply("w1", "static_pod", { content: `# why\n${OLD}` });
  expect([truth.file("w1", PATH), proxy().hash]).toEqual([`# why\n${OLD}`, hash]);
});

it("restarts a pod, even the only API server", async () => {
  const { apply, truth } = stepDriver();
  await apply("cp1", "static_pod", { name: "kube-apiserver", state: "restarted" });
  const mirror = truth.pods().find(({ metadata }) => metadata.name === "kube-apiserver-cp1");
  expect(mirror.status.containerStatuses).toMatchObject([{ restartCount: 1, ready: true }]);
});

describe("resumed after a kill at any write", () => {
  it.each([
    ["a change", { content: NEW }, NEW, "1.28.0"],
    ["a broken change", { content: BROKEN }, OLD, "1.27.0"],
    ["a removal", { name: "proxy", state: "absent" }, undefined, undefined],
    ["a restart", { name: "proxy", state: "restarted" }, OLD, "1.27.0"],
  ])("%s ends as if it had not been", async (_, args, content, version) => {
    for (let edge = 0; ; edge++) {
      const { apply, killAt, truth, proxy } = await withOldPod();
      const attempt = () => apply("w1", "static_pod", args).catch((error) => error);
      killAt(edge);
      if ((await attempt()) !== "killed") return expect(edge).toBeGreaterThan(1);
      expect((await attempt()) instanceof Error).toBe(args.content === BROKEN);
      expect([truth.file("w1", PATH), proxy()?.version, proxy()?.ready ?? true]).toEqual([content, version, true]);
    }
  });

  it("a mended manifest replaces the broken one, and the backup is still the original", async () => {
    const { apply, killAt, truth, proxy } = await withOldPod();
    killAt(3);
    await apply("w1", "static_pod", { content: BROKEN });
    expect(truth.file("w1", PATH)).toBe(BROKEN);
    const { backup_file } = await apply("w1", "static_pod", { content: NEW });
    expect([truth.file("w1", backup_file), proxy().version]).toEqual([OLD, "1.28.0"]);
  });
});

it("refuses in the plan what would go wrong", async () => {
  const { plan, world } = await withOldPod();
  await expect(plan("cp1", "static_pod", { name: "etcd", state: "absent" })).rejects.toThrow(
    /part of the control plane/,
  );
  await expect(plan("w1", "static_pod", { name: "proxi", state: "restarted" })).rejects.toThrow(/No node has/);
  await expect(plan("w1", "static_pod", { name: "proxy", content: NEW.replace("proxy", "other") })).rejects.toThrow(
    /declares default\/proxy, not default\/other/,
  );
  world.writeFile("w1", `${PATH}.bak`, OLD);
  await expect(plan("w1", "static_pod", { content: NEW })).rejects.toThrow(
    /proxy.yaml.bak declares default\/proxy too/,
  );
});

it("leaves etcd alone while its quorum cannot spare the member", async () => {
  const { apply, world, writesOf } = stepDriver(3);
  world.writeFile("cp3", `${FOLDER}/etcd.yaml`, undefined);
  await world.advance(60_000);
  const stopped = writesOf("stopContainer");
  await expect(apply("cp1", "static_pod", { name: "etcd", state: "restarted" })).rejects.toThrow(/etcd on cp3/);
  await expect(apply("cp1", "renew_certificates")).rejects.toThrow(/etcd on cp3/);
  expect(stopped).toEqual([]);
});
