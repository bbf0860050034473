import { describe, expect, it } from "vitest";
import { atStep, KILLED, NEW, OLD, scenario } from "../support/scenario.js";

const REBOOT = "run reboot --yes --json";
const kill = (command) => command.kill();
const testPods = (s) => s.truth.pods().filter(({ metadata }) => metadata.name.startsWith("kuberoll-"));
const isPodCreation = ({ request }) => request?.method === "POST" && request.path.endsWith("/pods");
const touched = (s, node: string) =>
  s.calls.some(({ request, host, method }) =>
    request ? request.body?.spec?.unschedulable && request.path.endsWith(node) : host === node && method === "reboot",
  );

/** Answers each attempt to create a pod as an admission policy would. */
const refusing = (status: number, message: string) => ({
  alter: (host) => ({
    apiRequest: async (request) =>
      isPodCreation({ request }) ? { status, body: { message } } : host.apiRequest(request),
  }),
});

describe("a node that comes back sick", () => {
  it.each([
    ["no-network", /w1.*Ready \(its network plugin is not\)/],
    ["no-pods", /w1.*a test pod to start on it \(ContainerCreating\)/],
  ] as const)("with %s fails its turn, stays cordoned, and spares the next", async (sickness, message) => {
    const s = scenario();
    s.world.sickenAtRestart("w1", sickness);
    expect((await s.run(REBOOT)).exits(1).summary.failure.message).toMatch(message);
    expect([s.cordoned(), touched(s, "w2"), testPods(s)]).toEqual([["w1"], false, []]);

    (await s.run(REBOOT)).exits(1);
    s.world.sicken("w1", undefined);
    (await s.run(REBOOT)).exits(0);
    expect([s.cordoned(), s.marks(), testPods(s)]).toEqual([[], [], []]);
  });

  it.each(["no-network", "no-pods"] as const)("with %s stops an upgrade there", async (sickness) => {
    const s = scenario();
    s.world.sickenAtRestart("w1", sickness);
    expect((await s.upgrade()).exits(1).summary.failure.host).toBe("w1");
    expect([s.cordoned(), s.kubelets().w2]).toEqual([["w1"], OLD]);
  });

  it("is not taken for a lack of room by the plan that resumes", async () => {
    const s = scenario();
    s.world.sickenAtRestart("w1", "no-network");
    (await s.run(REBOOT)).exits(1);
    expect((await s.run("run reboot --dry-run --json")).text).not.toContain("budget-no-room");
  });

  it("is found out by a playbook that has no settle", async () => {
    const s = scenario();
    s.world.sickenAtRestart("w1", "no-pods");
    const book = s.write("book.yml", [{ hosts: "w1:w2", serial: 1, tasks: [{ reboot: null }] }]);
    (await s.run(`run ${book} --yes --json`)).exits(1);
    expect(touched(s, "w2")).toBe(false);
  });

  it("is not uncordoned by a resumed run that is stopped during its downloads", async () => {
    const s = scenario();
    s.world.sickenAtRestart("w1", "no-pods");
    (await s.upgrade()).exits(1);
    (
      await s.upgrade(
        "",
        atStep("w1", "stage", (command) => command.signal()),
      )
    ).exits(130);
    expect(s.cordoned()).toEqual(["w1"]);
  });

  it("from a restart of its runtime spares the next", async () => {
    const s = scenario();
    const book = s.write("book.yml", [{ hosts: "w1:w2", tasks: [{ service: "name=containerd state=restarted" }] }]);
    const sicken = atStep("w1", "service", () => s.world.sicken("w1", "no-pods"));
    (await s.run(`run ${book} --yes --json`, sicken)).exits(1);
    expect(s.writes().filter((write) => write.endsWith("controlService"))).toEqual(["w1 controlService"]);
  });

  it("from a hook that then fails is not uncordoned", async () => {
    const s = scenario({ vars: { kuberoll_after_drain: [{ shell: "harm" }] }, shell: [{ match: "harm", code: 1 }] });
    const sicken = atStep("w1", "shell", () => s.world.sicken("w1", "no-pods"));
    const { summary } = (await s.run(`${REBOOT} --limit w1`, sicken)).exits(1);
    expect([s.cordoned(), summary.notes[0]]).toEqual([["w1"], expect.stringContaining("a test pod to start")]);
  });

  it("is found out after a playbook of plain commands", async () => {
    const s = scenario();
    const book = s.write("book.yml", [{ hosts: "w1", tasks: [{ shell: "rm /etc/cni/net.d/*" }] }]);
    const sicken = atStep("w1", "shell", () => s.world.sicken("w1", "no-network"));
    expect((await s.run(`run ${book} --yes --json`, sicken)).exits(1).text).toContain("Node w1 to be Ready");
  });

  it("is not excused on a resume because every node has lost its network", async () => {
    const s = scenario({ hosts: "cp1" });
    await s.run(REBOOT, atStep("cp1", "settle", kill));
    s.world.sicken("cp1", "no-network");
    expect((await s.run(REBOOT)).exits(3).findings()).toContain("no-network-plugin cluster");
  });

  it("is excused if it had no network plugin before", async () => {
    const s = scenario({ noNetworkPlugin: true });
    (await s.run(`${REBOOT} --accept no-network-plugin`)).exits(0);
    expect(s.calls.filter(isPodCreation)).toEqual([]);
  });

  it("blocks a run that has nothing else to do", async () => {
    const s = scenario({ version: NEW });
    s.world.sicken("w1", "no-network");
    s.world.stopKubelet("w2");
    expect((await s.upgrade()).exits(3).findings()).toEqual(["dead-worker w1", "dead-worker w2"]);
  });
});

describe("the test pod", () => {
  it("starts on each node while that is still cordoned, and is gone afterwards", async () => {
    const s = scenario();
    const seen = [];
    s.intercept((call) => {
      if (call.phase === "before" && isPodCreation(call)) seen.push([call.request.body.spec.nodeName, s.cordoned()]);
    });
    (await s.run(REBOOT)).exits(0);
    expect(seen).toEqual(["cp1", "w1", "w2"].map((name) => [name, [name]]));
    expect([testPods(s), s.truth.harms]).toEqual([[], []]);
  });

  it.each([REBOOT, "abort --yes"])("that a killed run left blocks nothing, and goes with `%s`", async (command) => {
    const s = scenario();
    s.when(
      () => testPods(s).length > 0,
      () => s.world.sessions[0].kill(),
    );
    (await s.run(REBOOT)).exits(KILLED);
    expect(testPods(s)).toHaveLength(1);
    (await s.run(command)).exits(0);
    expect(testPods(s)).toEqual([]);
  });

  it.each([
    [403, 'pods "x" is forbidden: exceeded quota'],
    [500, 'Internal error occurred: failed calling webhook "policy.example.com"'],
  ])("that is refused with %i leaves the summary saying that there is no proof", async (status, message) => {
    const { summary } = (await scenario().run(`${REBOOT} --limit w1`, refusing(status, message))).exits(0);
    expect(summary.notes).toEqual([`There is no proof that w1 can start a pod: ${message}.`]);
  });

  it("is not missed where another pod has started on the node", async () => {
    const s = scenario({ workloads: [{ name: "infra/agent", kind: "DaemonSet" }] });
    expect((await s.run(`${REBOOT} --limit w1`, refusing(403, "denied"))).exits(0).summary.notes).toEqual([]);
  });

  it("can be turned off", async () => {
    const s = scenario({ vars: { kuberoll_test_pod: false } });
    expect((await s.run(`${REBOOT} --limit w1`)).exits(0).summary.notes.join()).toContain("kuberoll_test_pod is false");
    expect(s.calls.filter(isPodCreation)).toEqual([]);
  });
});

describe("a finished node", () => {
  const atEndOf = (host: string, act) => atStep(host, "wait_for_workloads", act, "step-finished");

  it("whose kubelet then dies keeps the next from being taken out", async () => {
    const s = scenario();
    const run = await s.run(
      REBOOT,
      atEndOf("w1", () => s.world.stopKubelet("w1")),
    );
    expect(run.exits(1).summary.failure.message).toContain("w1");
    expect(touched(s, "w2")).toBe(false);
  });

  it("that is cut off is told by its Lease, long before its Node says so", async () => {
    const s = scenario({ vars: { kuberoll_before_drain: [{ pause: { seconds: 15 } }] } });
    const run = await s.run(
      REBOOT,
      atEndOf("w1", () => s.world.die("w1")),
    );
    expect(run.exits(1).waits("w2")).toContain("the kubelet of w1 to renew its Lease");
    expect(touched(s, "w2")).toBe(false);
  });

  it("that dies during the next drain keeps that node from being rebooted", async () => {
    const s = scenario({ hosts: "cp1 w1 w2 w3" });
    const run = await s.run(
      REBOOT,
      atStep("w2", "drain", () => s.world.stopKubelet("w1")),
    );
    run.exits(1);
    expect([s.writes().includes("w2 reboot"), s.cordoned()]).toEqual([false, []]);
  });

  it("that dies during the next drain gets no more of its pods", async () => {
    const s = scenario();
    const budget = (minAvailable: number) =>
      s.patch("/apis/policy/v1/namespaces/shop/poddisruptionbudgets/web", { spec: { minAvailable } });
    const dieWhileHeld = atStep("w2", "cordon", () => {
      budget(2);
      s.world.after(10_000, () => s.world.stopKubelet("w1"));
      s.world.after(13_000, () => budget(0));
    });
    const { summary } = (await s.run(REBOOT, dieWhileHeld)).exits(1);
    expect(summary.failure.fix).toContain("Fix that node");
    expect(s.truth.podsOn("w2").filter(({ metadata }) => metadata.namespace === "shop")).toHaveLength(2);
  });

  it("fails the final check if it is the last", async () => {
    const s = scenario();
    const run = await s.upgrade(
      "",
      atEndOf("w2", () => s.world.stopKubelet("w2")),
    );
    expect(run.exits(1).summary.failure.message).toContain("w2");
  });

  it("is watched through the hooks that end the run", async () => {
    const s = scenario({ vars: { kuberoll_after_run: [{ shell: "announce" }] } });
    const run = await s.run(
      REBOOT,
      atStep("w1", "shell", () => s.world.stopKubelet("w2")),
    );
    expect(run.exits(1).summary.failure.message).toContain("w2");
  });

  it("is checked by a resumed run that has no step left", async () => {
    const s = scenario({ workloads: [{ name: "infra/agent", kind: "DaemonSet" }] });
    const afterLastTurn = (event, command) =>
      event.type === "host-finished" && event.host === "w2" && s.world.after(500, () => command.kill());
    s.intercept(({ method, args }) => (method === "tidy" || String(args[1]).includes('"end"') ? "drop" : undefined));
    (await s.run(REBOOT, { onEvent: afterLastTurn })).exits(KILLED);
    s.world.sicken("w1", "no-pods");
    const agent = s.truth.podsOn("w1").find(({ metadata }) => metadata.namespace === "infra");
    s.world.request({ method: "DELETE", path: `/api/v1/namespaces/infra/pods/${agent.metadata.name}` });
    const resumed = (await s.run(REBOOT)).exits(1);
    expect(resumed.events.find(({ plan }) => plan).plan.steps).toEqual([]);
    expect(resumed.summary.failure.message).toMatch(/DaemonSet pod infra\/agent.* on w1|DaemonSet pod.*w1/);
  });
});

describe("abort", () => {
  it.each(["no-network", "no-pods"] as const)("keeps a node with %s cordoned, until it is mended", async (sickness) => {
    const s = scenario();
    s.world.sickenAtRestart("w1", sickness);
    await s.run(REBOOT);
    const { json } = (await s.run("abort --yes --json")).exits(0);
    expect([json.uncordoned, json.stillCordoned, s.cordoned()]).toEqual([[], ["w1"], ["w1"]]);
    expect(json.notes[0]).toContain("w1 is not healthy, so it stays cordoned");
    expect((await s.run("abort --yes --json")).json.stillCordoned).toEqual(["w1"]);
    s.world.sicken("w1", undefined);
    expect((await s.run("abort --yes --json")).exits(0).json.uncordoned).toEqual(["w1"]);
    expect([s.cordoned(), s.marks(), testPods(s)]).toEqual([[], [], []]);
  });

  it("is foretold by `status`, which asks more of a node than Ready", async () => {
    const s = scenario();
    await s.run(REBOOT, atStep("w1", "settle", kill));
    expect((await s.run("status")).text).toMatch(
      /cordoned by kuberoll, unhealthy .* w1 is waiting for DaemonSet pod kube-system/,
    );
    await s.world.advance(60_000);
    expect((await s.run("status --json")).json.nodes.filter(({ awaiting }) => awaiting)).toEqual([]);
  });

  it("still knows what worked on the node when it is run again", async () => {
    const s = scenario({ of: { w1: { csiDrivers: ["csi.example.com"] } } });
    await s.run(REBOOT, atStep("w1", "settle", kill));
    const withoutDrivers = {
      alter: (host) => ({
        apiGet: async (path) =>
          path.endsWith("/csinodes/w1") ? { status: 200, body: { spec: {} } } : host.apiGet(path),
      }),
    };
    for (const _time of [1, 2])
      expect((await s.run("abort --yes", withoutDrivers)).text).toContain("CSI driver csi.example.com to register");
    (await s.run("abort --yes")).exits(0);
    expect([s.cordoned(), s.marks()]).toEqual([[], []]);
  });

  it("keeps a node cordoned whose kubelet is down", async () => {
    const s = scenario({ of: { w1: { brokenKubelet: NEW } } });
    await s.upgrade(
      "",
      atStep("w1", "restart_kubelet", (command) => s.world.after(1000, () => command.kill())),
    );
    expect((await s.run("abort --yes")).text).toContain("w1 is not healthy");
    expect(s.cordoned()).toEqual(["w1"]);
  });

  it("leaves a sick node's cordon for a later run to keep too", async () => {
    const s = scenario({ hosts: "cp1 w1 w2 w3" });
    s.world.sickenAtRestart("w1", "no-pods");
    await s.run(REBOOT);
    await s.run("abort --yes");
    expect((await s.run(REBOOT)).exits(1).summary.failure.details.join()).toContain("w1 is not healthy");
    expect((await s.run(`${REBOOT} --limit w2`)).exits(0).summary.notes.join()).toContain("w1 is still cordoned");
    expect(s.cordoned()).toEqual(["w1"]);
  });
});

describe("a node that something else uncordons after its drain", () => {
  const spec = {
    workloads: [{ name: "shop/web", replicas: 2, nodes: ["w1", "w2"] }],
    vars: { kuberoll_after_drain: [{ shell: "prepare" }] },
    shell: [{ match: "prepare", seconds: 20 }],
  };
  const setCordon = (s, unschedulable) => s.patch("/api/v1/nodes/w1", { spec: { unschedulable } });
  const addPod = (s) => s.patch("/apis/apps/v1/namespaces/shop/deployments/web", { spec: { replicas: 4 } });
  function stateAt(s, method: string) {
    const states = [];
    s.intercept((call) => {
      if (call.phase !== "before" || call.host !== "w1" || call.method !== method) return;
      states.push([s.cordoned(), s.truth.podsOn("w1").filter(({ metadata }) => metadata.namespace === "shop").length]);
    });
    return states;
  }

  it.each([
    ["reboot", REBOOT],
    ["restartKubelet", `upgrade --yes --json --to ${NEW}`],
  ])("is drained again before its %s", async (method, command) => {
    const s = scenario(spec);
    const states = stateAt(s, method);
    const run = await s.run(
      command,
      atStep("w1", "shell", () => [setCordon(s, null), addPod(s)]),
    );
    expect(run.exits(0).text).toContain("Something else has uncordoned it since its drain");
    expect(states).toEqual([[["w1"], 0]]);
  });

  it("is drained again if it has been cordoned again since", async () => {
    const s = scenario(spec);
    const states = stateAt(s, "reboot");
    const meddle = () => [setCordon(s, null), addPod(s), s.world.after(5000, () => setCordon(s, true))];
    (await s.run(REBOOT, atStep("w1", "shell", meddle))).exits(0);
    expect(states).toEqual([[["w1"], 0]]);
  });

  it("is drained again if that happens while its host is out of reach", async () => {
    const s = scenario({ ...spec, vars: {} });
    const states = stateAt(s, "reboot");
    const stop = s.intercept(({ host, method }) => {
      if (host !== "w1" || method !== "reboot") return;
      stop();
      s.world.cut("w1", 30_000);
      setCordon(s, null);
      addPod(s);
    });
    (await s.run(REBOOT)).exits(0);
    expect(states.at(-1)).toEqual([["w1"], 0]);
  });

  it("is cordoned again if it is one that is never drained", async () => {
    const s = scenario({ ...spec, vars: { ...spec.vars, kuberoll_drain: false } });
    const states = stateAt(s, "reboot");
    (
      await s.run(
        REBOOT,
        atStep("w1", "shell", () => setCordon(s, null)),
      )
    ).exits(0);
    expect(states).toEqual([[["w1"], 1]]);
  });

  it("is never rebooted if that goes on and on", async () => {
    const s = scenario(spec);
    s.world.observe(() => s.cordoned().includes("w1") && s.world.after(0, () => setCordon(s, null)));
    expect((await s.run(REBOOT)).exits(1).summary.failure.message).toContain("keeps uncordoning it");
    expect(s.writes()).not.toContain("w1 reboot");
  });
});

describe("etcd's members on hosts that are no control planes", () => {
  function cluster(role: "worker" | "none") {
    const member = { role, etcdMember: true };
    const s = scenario({ hosts: "cp1 a b c w1", of: { a: member, b: member, c: member }, externalEtcd: true });
    let mostDown = 0;
    s.world.observe(() => {
      mostDown = Math.max(mostDown, ["a", "b", "c"].filter((name) => !s.truth.host(name).isEtcdUp).length);
    });
    const book = s.write("book.yml", [{ hosts: "a:b:c", tasks: [{ reboot: null }] }]);
    const command = `run ${role === "worker" ? "reboot" : book} --yes --json --max-unavailable 3`;
    return { s, command, mostDown: () => mostDown };
  }

  it.each(["worker", "none"] as const)("go one at a time, each back before the next (%s)", async (role) => {
    const { s, command, mostDown } = cluster(role);
    (await s.run(command)).exits(0);
    expect([mostDown(), s.writes().filter((write) => /^[abc] reboot/.test(write)).length]).toEqual([1, 3]);
    expect(["a", "b", "c"].map((name) => s.truth.host(name).isEtcdUp)).toEqual([true, true, true]);
  });

  it.each(["worker", "none"] as const)("are not touched while another member is down (%s)", async (role) => {
    const { s, command } = cluster(role);
    s.world.crash("c", 1000);
    await s.world.advance(10_000);
    expect((await s.run(`${command} --limit a`)).exits(3).findings()).toEqual([
      expect.stringMatching(/^etcd-unhealthy (c|etcd3)$/),
    ]);
  });

  it("are not rebooted once another member has gone down, though their own cannot be seen", async () => {
    const { s, command, mostDown } = cluster("worker");
    const unseen = (host) => ({
      serviceState: async (name) => (name === "etcd" ? { active: false, enabled: false } : host.serviceState(name)),
    });
    (await s.run(`${command} --limit a`, { ...atStep("a", "drain", () => s.world.die("c")), alter: unseen })).exits(1);
    expect(mostDown()).toBe(1);
  });

  it("must be as healthy at the end as at the start", async () => {
    const { s } = cluster("none");
    const book = s.write("stop.yml", [{ hosts: "a", tasks: [{ shell: "anything" }] }]);
    const run = await s.run(
      `run ${book} --yes --json`,
      atStep("a", "shell", () => s.world.die("c")),
    );
    expect(run.exits(1).text).toContain("etcd member etcd3 to be healthy");
  });

  it("do not hold up a worker that has none", async () => {
    const { s } = cluster("worker");
    s.world.crash("c", 1000);
    await s.world.advance(10_000);
    expect((await s.run("run reboot --dry-run --json --limit w1")).exits(0).findings()).toEqual([]);
  });
});

describe("a mirror pod that reads unready", () => {
  const unready = (pod) => ({ ...pod, status: { ...pod.status, conditions: [{ type: "Ready", status: "False" }] } });
  const lagging = (name: string, more = (_host) => ({})) => ({
    alter: (host) => ({
      async apiGet(path) {
        const reply = await host.apiGet(path);
        const items = reply.body?.items?.map((pod) => (pod.metadata.name === name ? unready(pod) : pod));
        return items ? { ...reply, body: { ...reply.body, items } } : reply;
      },
      ...more(host),
    }),
  });

  it.each(["kube-apiserver", "etcd", "kube-controller-manager", "kube-scheduler"])(
    "blocks nothing while %s itself says that it is healthy",
    async (component) => {
      expect((await scenario().plan("", lagging(`${component}-cp1`))).exits(0).findings()).toEqual([]);
    },
  );

  it("blocks when the component does not", async () => {
    const silent = () => ({ http: async () => ({ status: 0, body: "connection refused" }) });
    const plan = await scenario().plan("", lagging("kube-scheduler-cp1", silent));
    expect(plan.exits(3).findings()).toEqual(["static-pod-unready cp1"]);
  });
});
