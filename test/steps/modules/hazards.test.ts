import { describe, expect, it } from "vitest";
import { CommandError, LinkError } from "../../../src/util/errors.js";
import { scenario } from "../../support/scenario.js";

const KUBELET = "/var/lib/kubelet/config.yaml";
const MANIFESTS = "/etc/kubernetes/manifests";

function cluster(spec = {}) {
  const it = scenario(spec);
  return {
    ...it,
    play: (line, options?) => it.run(`run ${line} --yes --json`, options),
    configure: (name, line) => it.world.writeFile(name, KUBELET, `${it.truth.file(name, KUBELET)}${line}\n`),
  };
}

const withNode = (name, change) => ({
  alter: (host) =>
    host.name === name && {
      async facts(options) {
        const facts = await host.facts(options);
        return { ...facts, node: { ...facts.node, ...change(facts.node) } };
      },
    },
});

describe("a reboot", () => {
  const SWAP = { w1: { files: { "/etc/fstab": "/swap.img none swap sw 0 0\n" } } };

  it("is blocked by swap that would come back, until its line is commented out", async () => {
    const { play, writes, world } = cluster({ of: SWAP });
    expect((await play("reboot")).exits(3).findings()).toEqual(["swap-at-boot w1"]);
    expect((await play("os-patch")).exits(3).findings()).toEqual(["swap-at-boot w1"]);
    expect(writes()).toEqual([]);
    world.writeFile("w1", "/etc/fstab", "#/swap.img none swap sw 0 0\n");
    (await play("reboot")).exits(0);
  });

  it("is not blocked by swap that the kubelet allows, or on a host that is not rebooted", async () => {
    const { play, configure, plan } = cluster({ of: SWAP });
    (await play("reboot --limit w2")).exits(0);
    (await plan()).exits(0);
    configure("w1", "failSwapOn: false");
    (await play("reboot --limit w1")).exits(0);
  });

  it("is blocked by a kubelet that does not start at boot", async () => {
    const { play, write } = cluster();
    (await play(write("off.yml", [{ hosts: "w2", tasks: [{ service: "name=kubelet enabled=false" }] }]))).exits(0);
    expect((await play("reboot")).exits(3).findings()).toEqual(["unit-disabled w2"]);
  });

  it.each([
    ["1.33.4", ["kubelet-replaced w1"]],
    ["1.32.9", []],
  ])("into an installed kubelet %s has the blockers %j", async (kubelet, blockers) => {
    const replaced = withNode("w1", ({ versions }) => ({ versions: { ...versions, kubelet } }));
    expect((await cluster().play("reboot --dry-run", replaced)).findings()).toEqual(blockers);
  });

  it.each([
    ["package-install-interrupted", ({ install }) => ({ install: { ...install, interrupted: true } })],
    ["certificate-expired", () => ({ certificates: [{ name: "kubelet-client", expires: 1, isAuthority: false }] })],
  ])("is blocked by %s", async (id, change) => {
    expect((await cluster().play("reboot", withNode("w1", change))).exits(3).findings()).toEqual([`${id} w1`]);
  });

  it("of a kind node is refused, and left out of a patch that asks for it", async () => {
    const { play, writes, truth } = cluster({ of: { w1: { builder: "kind", rebootRequired: true } } });
    const boots = () => truth.nodes().map((node) => node.status.nodeInfo.bootID);
    const before = boots();
    expect((await play("reboot --accept cannot-reboot")).exits(3).findings()).toContain("cannot-reboot w1");
    expect(writes()).toEqual([]);
    (await play("os-patch --limit w1")).exits(0);
    expect(boots()).toEqual(before);
    (await play("reboot --limit all:!w1")).exits(0);
  });

  it("of the host that kuberoll runs on is blocked", async () => {
    const { bootID } = cluster().truth.nodes()[1].status.nodeInfo;
    const { play } = cluster({ adminFiles: { "/proc/sys/kernel/random/boot_id": `${bootID}\n` } });
    expect((await play("reboot")).exits(3).findings()).toEqual(["reboots-itself w1"]);
    (await play("reboot --limit all:!w1")).exits(0);
  });
});

it("an upgrade is blocked by swap that was turned on under a running kubelet", async () => {
  const swapping = withNode("w1", () => ({ boot: { swap: [], swapIsOn: true, disabledUnits: [] } }));
  expect((await cluster().plan("", swapping)).findings()).toEqual(["swap-on w1"]);
});

describe("a manager's state file", () => {
  const [CPU, MEMORY] = ["cpu", "memory"].map((name) => `/var/lib/kubelet/${name}_manager_state`);
  const state = (policy) => `{"policyName":"${policy}"}`;

  it("is removed after a reboot if the kubelet refuses it, and only then", async () => {
    const files = { [CPU]: state("none"), [MEMORY]: state("Static") };
    const { play, truth } = cluster({ of: { w1: { files } } });
    (await play("reboot")).exits(0);
    expect([truth.file("w1", CPU), truth.file("w1", MEMORY)]).toEqual([state("none"), undefined]);
  });

  it.each([
    [true, 0, undefined],
    [false, 1, state("static")],
  ])("with kuberoll_drain %s, lets an upgrade end with %i", async (drain, code, left) => {
    const { upgrade, truth } = cluster({
      of: { w1: { files: { [CPU]: state("static") } } },
      vars: { kuberoll_drain: drain },
    });
    (await upgrade()).exits(code);
    expect(truth.file("w1", CPU)).toBe(left);
  });
});

describe("os-patch", () => {
  const jobs = (calls) => calls.filter(({ method }) => method === "startJob").map(({ args }) => args[1]);

  it("is blocked before any drain by a mirror that is down, which may be passed over", async () => {
    const { play, writes, calls } = cluster();
    const failure = new CommandError("could not list its updates", { details: ["W: Failed to fetch"] });
    const options = { alter: ({ name }) => name === "w2" && { findUpdates: () => Promise.reject(failure) } };
    expect((await play("os-patch", options)).exits(3).findings()).toEqual(["updates-unavailable w2"]);
    expect(writes()).toEqual([]);
    (await play("os-patch --accept updates-unavailable:w2", options)).exits(0);
    expect(jobs(calls).map(({ skipUnreachable }) => skipUnreachable)).toEqual([false, false, true]);
  });

  it("lists each host's packages, and a runtime that is withheld unless it is asked for", async () => {
    const { run } = cluster();
    const runtime = [{ name: "containerd.io", version: "2.1.4" }];
    const alter = ({ name }) => ({
      findUpdates: async ({ upgradeRuntime }) =>
        upgradeRuntime
          ? { packages: runtime, withheld: [] }
          : { packages: [{ name: name === "w2" ? "libssl" : "bash", version: "1" }], withheld: runtime },
    });
    const { text } = await run("run os-patch --dry-run", { alter });
    expect(text).toMatch(/w2 gets 1 package: libssl 1\..*keeps its series, though containerd.io 2.1.4/);
    expect((await run("run os-patch --dry-run -e upgrade_runtime=true", { alter })).text).toContain(
      "gets 1 package: containerd.io 2.1.4",
    );
  });

  it("fails if the runtime has left its series all the same", async () => {
    const { play, calls } = cluster();
    const moved = withNode("w1", ({ runtime }) => ({
      runtime: { ...runtime, version: jobs(calls).length > 0 ? "2.1.4" : "1.7.24" },
    }));
    expect((await play("os-patch --limit w1", moved)).exits(1).text).toContain("container runtime from 1.7 to 2.1");
  });
});

describe("one of kubeadm's manifests", () => {
  const hosts = "cp1 cp2 cp3 w1";
  function edited(name) {
    const { truth } = cluster({ hosts });
    const text = (host) => truth.file(host, `${MANIFESTS}/${name}.yaml`).replace(/cpu: \d+m/, "cpu: 300m");
    return cluster({
      hosts,
      adminFiles: Object.fromEntries(["cp1", "cp2", "cp3"].map((host) => [`/${host}.yaml`, text(host)])),
    });
  }

  it.each(["kube-apiserver", "etcd"])("for %s goes only to the control plane that it was written for", async (name) => {
    const { play } = edited(name);
    const misplaced = ["cp2", "cp3", "w1"].map((host) => `static-pod-misplaced ${host}`);
    expect((await play("static-pod -e src=/cp1.yaml")).exits(3).findings()).toEqual(misplaced);
    (await play("static-pod -e src=/cp1.yaml --limit cp1")).exits(0);
  });

  it("that names no host may go to every control plane", async () => {
    (await edited("kube-scheduler").play("static-pod -e src=/cp1.yaml --limit cp*")).exits(0);
  });

  it("for etcd is changed only after a snapshot, which is taken once", async () => {
    const { play, calls } = edited("etcd");
    const { summary } = (await play("static-pod -e src=/{{inventory_hostname}}.yaml --limit cp*")).exits(0);
    expect(summary.backups).toMatchObject([{ kind: "etcd" }]);
    const order = calls.filter(({ method, args }) => method === "saveFile" || args[0] === `${MANIFESTS}/etcd.yaml`);
    expect(order.find(({ writes }) => writes).method).toBe("saveFile");
  });

  it("for etcd is left alone if the snapshot is damaged", async () => {
    const { play, truth } = edited("etcd");
    const alter = () => ({
      async *etcdSnapshot() {
        yield Buffer.alloc(64);
      },
    });
    (await play("static-pod -e src=/cp1.yaml --limit cp1", { alter })).exits(1);
    expect(truth.file("cp1", `${MANIFESTS}/etcd.yaml`)).not.toContain("300m");
  });

  it("for etcd can be mended while there is no etcd to take a snapshot of", async () => {
    const good = cluster().truth.file("cp1", `${MANIFESTS}/etcd.yaml`);
    const { play, world, truth } = cluster({ adminFiles: { "/etcd.yaml": good } });
    world.writeFile("cp1", `${MANIFESTS}/etcd.yaml`, good.replace(/image: .*/, "image: broken:1"));
    await world.advance(120_000);
    const alter = (host) => ({
      etcdHealth: () => (truth.isApiUp ? host.etcdHealth() : Promise.reject(new LinkError("unreachable", "refused"))),
    });
    (await play("static-pod -e src=/etcd.yaml --limit cp1", { alter })).exits(0);
    expect(truth.isApiUp).toBe(true);
  });
});
