import { describe, expect, it } from "vitest";
import { isReady } from "../../../src/kube/objects.js";
import { KILLED, NEW, scenario } from "../../support/scenario.js";

const THREE = "cp1 cp2 cp3 w1 w2";
const ETCD = "/etc/kubernetes/manifests/etcd.yaml";

/** A cluster of three control planes, and the Nodes that have read NotReady in it so far. */
function watched(spec = {}) {
  const s = scenario({ hosts: THREE, ...spec });
  const unready = new Set();
  s.world.observe(() => {
    for (const node of s.truth.nodes()) if (!isReady(node)) unready.add(node.metadata.name);
  });
  const callsOf = (method: string) => s.calls.filter((call) => call.method === method).map(({ host }) => host);
  return { ...s, unready, callsOf };
}

describe("while kubeadm replaces an etcd member", () => {
  it("workers go NotReady if its API server keeps its clients", async () => {
    const s = watched({ vars: { kuberoll_stand_down: false } });
    (await s.upgrade()).exits(0);
    expect([...s.unready]).toEqual(expect.arrayContaining(["w1", "w2"]));
    expect(s.callsOf("signalContainer")).toEqual([]);
  });

  it("no Node does, and each API server goes down only once", async () => {
    const s = watched();
    const run = (await s.upgrade()).exits(0);
    s.expectUpgraded();
    expect([[...s.unready], s.callsOf("signalContainer"), s.callsOf("stopContainer")]).toEqual([
      [],
      ["cp1", "cp2", "cp3"],
      [],
    ]);
    expect(run.text).not.toContain("running it again");
  });

  it("a kubelet that reports to its own API server gets it back with the new etcd", async () => {
    const s = watched({ version: NEW });
    (await s.upgrade("--to 1.34.3")).exits(0);
    s.expectUpgraded("1.34.3");
    // etcd is replaced twice on its way to 3.6.
    expect([[...s.unready], s.callsOf("stopContainer").join()]).toEqual([[], "cp1,cp2,cp3,cp1,cp2,cp3"]);
  });

  it("an API server that admin.conf names is back before kubeadm starts, without its clients", async () => {
    const kubespray = { builder: "kubespray", install: "binary" };
    const s = watched({ of: Object.fromEntries(THREE.split(" ").map((name) => [name, kubespray])) });
    const served = [];
    s.intercept(({ phase, host, args }) => {
      if (phase === "before" && args[1]?.kind === "kubeadm-upgrade" && host.startsWith("cp"))
        served.push(s.truth.host(host).servesApi);
    });
    (await s.upgrade()).exits(0);
    expect([served, [...s.unready], s.truth.harms]).toEqual([[true, true, true], [], []]);
  });

  it("an endpoint that leads to no other API server gets its own back, with a warning", async () => {
    const s = watched();
    const alter = (host) => ({
      http: (request) =>
        s.truth.host("cp1").servesApi ? host.http(request) : Promise.resolve({ status: 0, body: "connection refused" }),
    });
    const run = (await s.upgrade("", { alter })).exits(0);
    const warnings = run.events.filter(({ type, level }) => type === "notice" && level === "warning");
    expect(warnings).toMatchObject([{ host: "cp1", message: expect.stringContaining("to another API server") }]);
    expect(s.callsOf("stopContainer")).toEqual(["cp1"]);
  });

  it("a virtual IP that moves only when kube-vip's lease has run out is waited for", async () => {
    const s = watched();
    let movesAt = 0;
    s.intercept(({ phase, method }) => {
      if (phase === "after" && method === "signalContainer") movesAt = s.world.now + 24_000;
    });
    const alter = (host) => ({
      http: (request) =>
        s.world.now < movesAt ? Promise.resolve({ status: 0, body: "connection refused" }) : host.http(request),
    });
    const run = (await s.upgrade("", { alter })).exits(0);
    expect(run.text).not.toContain("Waited in vain");
    expect([s.callsOf("signalContainer"), s.callsOf("stopContainer")]).toEqual([["cp1", "cp2", "cp3"], []]);
  });

  it("other API servers that miss their checks for a while are waited for", async () => {
    const s = watched();
    const isPreflightOver = () => s.calls.some(({ args }) => args[1]?.kind === "kubeadm-preflight");
    let misses = 0;
    const alter = (host) => ({
      apiGet: (path, ...rest) =>
        path === "/readyz" && host.name !== "cp1" && isPreflightOver() && misses++ < 100
          ? Promise.resolve({ status: 500, body: "" })
          : host.apiGet(path, ...rest),
    });
    (await s.upgrade("", { alter })).exits(0);
    expect(misses).toBeGreaterThan(100);
    expect([s.callsOf("signalContainer"), s.truth.harms]).toEqual([["cp1", "cp2", "cp3"], []]);
  });

  it("a worker that misses one request is still asked where the endpoint leads", async () => {
    const s = watched();
    const isFirstStoodDown = () => s.callsOf("signalContainer").length === 1 && !s.truth.host("cp1").servesApi;
    const asked = [];
    const alter = (host) => ({
      http: (request) =>
        host.name === "w1" && asked.push(isFirstStoodDown()) === 1
          ? Promise.resolve({ status: 0, body: "connection reset" })
          : host.http(request),
    });
    (await s.upgrade("", { alter })).exits(0);
    expect(asked).toContain(true);
  });

  it("a kubeadm too old to run its preflight alone waits for other leaders", async () => {
    const s = watched({ version: "1.30.3" });
    const run = (await s.upgrade("--to 1.31.4")).exits(0);
    s.expectUpgraded("1.31.4");
    expect([...s.unready]).toEqual([]);
    expect(run.text).not.toContain("running it again");
  });

  it.each([
    ["cp1", []],
    ["cp2", ["cp1", "cp2"]],
  ])("a preflight that fails on %s leaves its API server serving", async (host, signalled) => {
    const s = watched();
    s.world.failKubeadm(host, "exit-1-in-preflight");
    expect((await s.upgrade()).exits(1).text).toContain("injected fault");
    expect([s.truth.host(host).servesApi, s.callsOf("signalContainer")]).toEqual([true, signalled]);
  });

  it("a run that is killed after the signal is resumed at once", async () => {
    const s = watched();
    const first = s.start(`upgrade --yes --json --to ${NEW}`);
    const disarm = s.intercept(({ phase, method }) => {
      if (phase === "after" && method === "signalContainer") first.kill();
    });
    (await first.done).exits(KILLED);
    disarm();
    (await s.upgrade()).exits(0);
    s.expectUpgraded();
    const preflights = s.calls.filter(({ args }) => args[1]?.kind === "kubeadm-preflight").map(({ args }) => args[0]);
    expect([[...s.unready], new Set(preflights).size]).toEqual([[], 2]);
  });

  it.each([
    ["one control plane", { hosts: "cp1 w1 w2" }],
    ["two", { hosts: "cp1 cp2 w1 w2" }],
    ["an external etcd", { externalEtcd: true }],
  ])("no API server is signalled with %s", async (_, spec) => {
    const s = watched(spec);
    (await s.upgrade()).exits(0);
    expect(s.callsOf("signalContainer")).toEqual([]);
  });
});

it("a change to etcd's manifest strands no kubelet either", async () => {
  const s = watched();
  const content = s.truth.file("cp1", ETCD).replace("- etcd\n", "- etcd\n        - --log-level=warn\n");
  const playbook = s.write("etcd.yml", [{ hosts: "cp1", tasks: [{ static_pod: { content } }] }]);
  (await s.run(`run ${playbook} --yes --json`)).exits(0);
  expect(s.truth.file("cp1", ETCD)).toContain("--log-level=warn");
  expect([[...s.unready], s.truth.harms, s.truth.host("cp1").servesApi]).toEqual([[], [], true]);
});
