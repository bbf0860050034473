import { describe, expect, it } from "vitest";
import { isReady } from "../../../src/kube/objects.js";
import { DAY } from "../../../src/util/duration.js";
import { stepDriver } from "./driver.js";

describe("reboot", () => {
  it.each(["cp1", "w1"])("ends with %s Ready in its new boot", async (name) => {
    const { apply, truth } = stepDriver();
    const { bootId } = truth.host(name);
    await apply(name, "reboot");
    expect(truth.host(name).bootId).not.toBe(bootId);
    expect(truth.node(name).status.nodeInfo.bootID).toBe(truth.host(name).bootId);
    expect(isReady(truth.node(name))).toBe(true);
  });

  it("does not reboot twice when resumed", async () => {
    const { apply, killAt, world, truth } = stepDriver();
    killAt(1);
    expect(await apply("w1", "reboot")).toBe("killed");
    await world.advance(120_000);
    const { bootId } = truth.host("w1");
    expect(await apply("w1", "reboot")).toMatchObject({ rebooted: true });
    await world.advance(120_000);
    expect(truth.host("w1").bootId).toBe(bootId);
  });

  it("reboots only once patching requires it", async () => {
    const { apply, plan } = stepDriver();
    const args = { only_if_required: "true" };
    expect(await plan("w1", "reboot", args)).toMatchObject({ isNeeded: false });
    expect(await apply("w1", "reboot", args)).toMatchObject({ rebooted: false });
    expect(await apply("w1", "os_patch")).toMatchObject({ reboot_required: true });
    expect(await apply("w1", "reboot", args)).toMatchObject({ rebooted: true });
  });

  it("gives up on a host that never comes back", async () => {
    const { apply, world } = stepDriver();
    world.observe(({ type }) => type === "power-off" && world.die("w1"));
    await expect(apply("w1", "reboot", { reboot_timeout: 120 })).rejects.toThrow(/gave up after 2m.*w1 to come back/);
  });
});

it("copies and controls services only when something differs", async () => {
  const { apply, truth } = stepDriver();
  const changes = [];
  for (const [step, args] of [
    ["copy", { dest: "/etc/motd", content: "hi" }],
    ["copy", { dest: "/etc/motd", content: "hi", mode: "0600" }],
    ["service", { name: "ntp", state: "started", enabled: true }],
    ["service", { name: "ntp", state: "stopped" }],
  ]) {
    await apply("w1", step, args);
    changes.push((await apply("w1", step, args)).changed);
  }
  expect(changes).toEqual([false, false, false, false]);
  expect(await apply("w1", "copy", { dest: "/etc/motd", content: "ho" })).toMatchObject({ changed: true });
  expect(await apply("w1", "service", { name: "ntp", state: "reloaded" })).toMatchObject({
    changed: true,
    state: "started",
  });
  expect(truth.file("w1", "/etc/motd")).toBe("ho");
});

describe("certificates", () => {
  async function renewAll({ apply, truth }) {
    for (const { name, role } of truth.hosts()) {
      for (const step of ["renew_kubelet_certificate", ...(role === "worker" ? [] : ["renew_certificates"])]) {
        if ((await apply(name, step)) === "killed") await apply(name, step);
      }
    }
  }

  async function expectRenewed({ world, truth }) {
    for (const { name, role, servesApi } of truth.hosts()) {
      expect(isReady(truth.node(name))).toBe(true);
      if (role === "worker") continue;
      expect(servesApi).toBe(true);
      for (const port of [6443, 2379]) {
        const expires = await world.open().host({ name }).servedCertificateExpiry("127.0.0.1", port);
        expect(expires).toBeGreaterThan(world.now + 360 * DAY);
      }
    }
  }

  it("are renewed on three control planes without losing the API", async () => {
    const driver = stepDriver(3, { certificateDays: 100 });
    const signed = driver.writesOf("installKubeletCertificate");
    const outages = [];
    driver.world.observe(({ type }) => driver.truth.isApiUp || outages.push(type));
    await renewAll(driver);
    await expectRenewed(driver);
    expect([outages, signed, driver.notices]).toEqual([[], [], []]);
  });

  it.each([1, 3])("revive %i control planes and their workers when all have expired", async (count) => {
    const driver = stepDriver(count, { certificateDays: -3 });
    await driver.world.advance(120_000);
    expect(driver.truth.isApiUp).toBe(false);
    await renewAll(driver);
    await expectRenewed(driver);
    expect(driver.notices.map(({ host }) => host)).toEqual(count === 3 ? ["cp1"] : []);
  });

  it("revive a cluster whichever write the first try was killed at", async () => {
    for (let edge = 0; edge < 20; edge++) {
      const driver = stepDriver(1, { certificateDays: -3 });
      driver.killAt(edge);
      await renewAll(driver);
      await expectRenewed(driver);
    }
  });

  it.each([
    [/does not have the cluster CA's key/, (node) => Object.assign(node, { hasCaKey: false })],
    [
      /authority ca itself expired/,
      (node) =>
        Object.assign(
          node.certificates.find(({ name }) => name === "ca"),
          { expires: 0 },
        ),
    ],
  ])("are refused in the plan: %s", async (refusal, spoil) => {
    const { plan } = stepDriver(1, { certificateDays: 5 });
    const edit = ({ members }) => spoil(members[0].facts.node);
    await expect(plan("cp1", "renew_certificates", {}, edit)).rejects.toThrow(refusal);
    await expect(plan("w1", "renew_kubelet_certificate", {}, edit)).rejects.toThrow(refusal);
  });
});
