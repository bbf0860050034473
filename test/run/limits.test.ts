import { describe, expect, it } from "vitest";
import { atStep, scenario } from "../support/scenario.js";

const REBOOT = "run reboot --yes --json";
const HOSTS = "cp1 s1 s2 s3 s4 w1 w2 w3 w4";
const ran = (s) => s.truth.shellRuns.map(({ host }) => host);

function mostOut(s) {
  const most = { s: 0, w: 0 };
  s.world.observe(() => {
    for (const kind of ["s", "w"])
      most[kind] = Math.max(most[kind], s.cordoned().filter((it) => it[0] === kind).length);
  });
  return most;
}

describe("a limit on unavailable nodes", () => {
  const groups = (storage, web) => ({
    storage: { hosts: "s1 s2 s3 s4", vars: { kuberoll_max_unavailable: storage } },
    web: { hosts: "w1 w2 w3 w4", vars: { kuberoll_max_unavailable: web } },
  });

  it.each([
    [1, 4, { s: 1, w: 3 }],
    ["25%", "75%", { s: 1, w: 2 }],
  ])("of %s holds for its own hosts, beside others with %s", async (storage, web, expected) => {
    const s = scenario({ hosts: HOSTS, workloads: [], groups: groups(storage, web) });
    const most = mostOut(s);
    (await s.run(REBOOT)).exits(0);
    expect(most.s).toBe(expected.s);
    expect(most.w).toBeGreaterThanOrEqual(expected.w);
  });

  it("counts a host of its own that is NotReady", async () => {
    const s = scenario({ hosts: HOSTS, workloads: [], groups: groups(1, 4) });
    const failing = atStep("cp1", "reboot", () => s.world.stopKubelet("s4"));
    const run = (await s.run(`${REBOOT} --limit cp1,s1,w1`, failing)).exits(1);
    expect(run.summary.failure.message).toContain("s4 to be back: kuberoll_max_unavailable allows 1");
    expect(s.writes()).not.toContain("s1 reboot");
  });

  it("holds when it is written on each host's own line", async () => {
    const s = scenario({ hosts: HOSTS, workloads: [] });
    const own = (name: string) => (name[0] === "s" ? { kuberoll_group_max_unavailable: 1 } : null);
    const hosts = Object.fromEntries(HOSTS.split(" ").map((name) => [name, own(name)]));
    s.write("hosts.yml", { all: { hosts, vars: { ansible_connection: "fake" } } });
    const most = mostOut(s);
    (await s.run(`${REBOOT} --max-unavailable 4`)).exits(0);
    expect([most.s, most.w > 1]).toEqual([1, true]);
  });
});

describe("a play that does not drain", () => {
  function play(more = {}) {
    const s = scenario({ hosts: "cp1 w1 w2 w3", shell: [{ match: "work", seconds: 600 }] });
    const book = s.write("book.yml", [{ hosts: "kuberoll_workers", tasks: [{ shell: "work" }], ...more }]);
    return { s, command: `run ${book} --yes` };
  }

  it("begins no host after the deadline, and is resumed", async () => {
    const { s, command } = play({ serial: 1 });
    (await s.run(`${command} --deadline 15m`)).exits(130);
    expect(ran(s)).toEqual(["w1", "w2"]);
    (await s.run(command)).exits(0);
    expect(ran(s)).toEqual(["w1", "w2", "w3"]);
  });

  it.each([{ serial: 1 }, {}])("asks before each host (%o)", async (more) => {
    const { s, command } = play(more);
    expect((await s.run(`${command} --confirm-each`, { answers: ["y", "n"] })).exits(130).text).toContain("before w2");
    expect(ran(s)).toEqual(["w1"]);
  });

  it("soaks", async () => {
    const { s, command } = play({ serial: 1 });
    (await s.run(`${command} --soak 1h`)).exits(0);
    expect(s.truth.shellRuns[1].time - s.truth.shellRuns[0].time).toBeGreaterThan(3_600_000);
  });
});

describe("a group's kuberoll_accept", () => {
  const bare = (node: string) => ({ name: `lab/on-${node}`, kind: "Pod" as const, nodes: [node] });
  const accepting = (hosts: string, ...kuberoll_accept: string[]) => ({ lab: { hosts, vars: { kuberoll_accept } } });
  const DRY = "run reboot --dry-run --json";

  it.each(["", " --limit w2"])("waives nothing on other nodes (%s)", async (limit) => {
    const s = scenario({ workloads: [bare("w1"), bare("w2")], groups: accepting("w1", "unmanaged-pod") });
    expect((await s.run(DRY + limit)).findings()).toEqual(["unmanaged-pod lab/on-w2"]);
  });

  it("waives a workload's data only if it covers every node that has some", async () => {
    const workloads = [{ name: "lab/cache", emptyDir: true, replicas: 2, nodes: ["w1", "w2"] }];
    const s = scenario({ workloads, groups: accepting("w1", "emptydir-data:lab/cache") });
    expect((await s.run(DRY)).findings()).toEqual(["emptydir-data lab/cache"]);
    expect((await s.run(`${DRY} --limit w1`)).findings()).toEqual([]);
  });

  it("does not cover a pod that appears on another node during the run", async () => {
    const s = scenario({ groups: accepting("w1", "unmanaged-pod") });
    const body = { metadata: { name: "late" }, spec: { nodeName: "w2", containers: [{ name: "a", image: "a" }] } };
    const appear = () => s.world.request({ method: "POST", path: "/api/v1/namespaces/lab/pods", body });
    expect((await s.run(REBOOT, atStep("w1", "reboot", appear))).exits(1).text).toContain("unmanaged-pod:lab/late");
  });

  it.each([
    ["w1", ["no-network-plugin cluster"]],
    ["cp1", []],
  ])("on %s waives what concerns the whole cluster only if that is its control plane", async (host, blockers) => {
    const s = scenario({ noNetworkPlugin: true, groups: accepting(host, "no-network-plugin") });
    expect((await s.run(DRY)).findings()).toEqual(blockers);
  });
});
