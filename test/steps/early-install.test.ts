import { expect, it } from "vitest";
import { atStep, KILLED, NEW, OLD, scenario } from "../support/scenario.js";

const UNTOUCHED = { kubeadm: OLD, kubelet: OLD, kubectl: OLD };
const EARLY = { kubeadm: NEW, kubelet: OLD, kubectl: NEW };
const ALL = ["kubeadm", "kubelet", "kubectl"];

/** One worker that is behind, with a pod that takes a minute to stop. */
function slowWorker(spec = {}) {
  const workloads = [{ name: "shop/slow", nodes: ["w1"], stopSeconds: 60, budget: { maxUnavailable: 1 } }];
  const s = scenario({ version: NEW, of: { w1: { version: OLD } }, workloads, ...spec });
  const installs = () =>
    s.calls
      .filter(({ method, args }) => method === "startJob" && args[1].kind === "install")
      .map(({ args }) => args[1].packages);
  const isInstalling = () =>
    s.truth.host("w1").jobs.some(({ job, state }) => job.kind === "install" && state === "running");
  return { ...s, installs, isInstalling };
}

const DROP_IN = "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf";

it.each([
  ["kubeadm and kubectl from debs", {}, EARLY],
  ["kubectl alone from rpms", { install: "dnf" }, { ...EARLY, kubeadm: OLD }],
  ["kubectl alone beside an edited drop-in", { files: { [DROP_IN]: "[Service]\n" } }, { ...EARLY, kubeadm: OLD }],
])("installs %s while the pods stop, and the rest once they have gone", async (_what, host, installed) => {
  const s = slowWorker({ of: { w1: { version: OLD, ...host } } });
  const { held } = s.truth.host("w1");
  let whileStopping: unknown;
  s.world.observe(() => {
    const now = s.truth.host("w1");
    if (s.truth.podsOn("w1").some(({ metadata }) => metadata.namespace === "shop"))
      whileStopping = { installed: now.installed, held: now.held };
  });
  (await s.upgrade("--keep-edits")).exits(0);
  expect(whileStopping).toEqual({ installed, held });
  s.expectUpgraded();
});

it("installs all packages at once when the pods stop quickly", async () => {
  // CoreDNS, which stops slowly, is on the first workers.
  const workloads = [{ name: "shop/quick", nodes: ["w3"], stopSeconds: 1 }];
  const s = slowWorker({ hosts: "cp1 w1 w2 w3", of: { w3: { version: OLD } }, workloads });
  expect((await s.upgrade()).exits(0).summary.podsMoved).toBe(1);
  expect(s.installs()).toEqual([ALL]);
});

it("installs nothing while a budget refuses an eviction", async () => {
  const s = slowWorker();
  const tighten = () =>
    s.patch("/apis/policy/v1/namespaces/shop/poddisruptionbudgets/slow", { spec: { maxUnavailable: 0 } });
  (await s.upgrade("--drain-timeout 30s", atStep("w1", "cordon", tighten))).exits(1);
  expect([s.truth.host("w1").installed, s.cordoned()]).toEqual([UNTOUCHED, []]);
});

it("leaves all packages until after a hook that follows the drain", async () => {
  const s = slowWorker({ vars: { kuberoll_after_drain: [{ shell: "mount -o remount,rw /usr" }] } });
  (await s.upgrade()).exits(0);
  expect(s.installs()).toEqual([ALL]);
});

it("sees the install to its end on Ctrl-C, and gives the node back with its holds and repository", async () => {
  const s = slowWorker();
  const command = s.start(`upgrade --yes --json --to ${NEW}`);
  s.when(s.isInstalling, () => command.signal());
  (await command.done).exits(130);
  expect(s.truth.host("w1")).toMatchObject({ installed: EARLY, held: ALL });
  expect(s.cordoned()).toEqual([]);
  const session = s.world.open();
  expect((await session.host({ name: "w1" }).facts()).node.install.repository.url).toContain("v1.32");
  await session.close();
});

it("repairs an install that a power cut interrupted, once the node is drained", async () => {
  const s = slowWorker();
  s.when(
    () => s.isInstalling() && s.truth.host("w1").held.length === 0,
    () => s.world.crash("w1"),
  );
  (await s.upgrade()).exits(0);
  expect(s.calls.some(({ args }) => args[1]?.kind === "repair-packages")).toBe(true);
  expect(s.truth.host("w1").held).toEqual(ALL);
  s.expectUpgraded();
});

it("is resumed after a kill, with the holds that it had lifted", async () => {
  const s = slowWorker();
  const command = s.start(`upgrade --yes --json --to ${NEW}`);
  s.when(
    () => s.truth.host("w1").held.length === 0,
    () => command.kill(),
  );
  (await command.done).exits(KILLED);
  (await s.upgrade()).exits(0);
  expect(s.truth.host("w1").held).toEqual(ALL);
  s.expectUpgraded();
});
