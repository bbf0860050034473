import { describe, expect, it } from "vitest";
import { atStep, NEW, OLD, scenario } from "../support/scenario.js";

const ran = (s) => s.truth.shellRuns.map(({ host, script }) => `${host}: ${script.match(/say (.*?);/)?.[1]}`);
const say = (words: string, more = {}) => ({ shell: `say ${words};`, ...more });
const HOOKS = ["before_run", "before_drain", "after_drain", "before_uncordon", "after_uncordon", "after_run"];
const hooks = Object.fromEntries(HOOKS.map((name) => [`kuberoll_${name}`, [say(name)]]));

describe("hooks", () => {
  it("run in order, around their steps, for their group alone", async () => {
    const s = scenario({ groups: { storage: { hosts: "w1", vars: hooks } } });
    const { events } = (await s.upgrade()).exits(0);
    expect(ran(s)).toEqual(HOOKS.map((name) => `w1: ${name}`));
    const steps = events
      .filter(({ type, host }) => type === "step-started" && host === "w1")
      .map(({ hook, step }) => hook?.slice(9) ?? step);
    expect(steps.join(" ")).toMatch(
      /^before_run .*before_drain (cordon )?drain after_drain .* settle before_uncordon uncordon .*after_uncordon.* after_run$/,
    );
    (await s.upgrade()).exits(0);
    expect(ran(s)).toHaveLength(HOOKS.length);
  });

  it.each(HOOKS.filter((name) => name !== "after_drain"))(
    "stop the run when %s fails, and a rerun repeats only that one",
    async (failing) => {
      const s = scenario({
        groups: { storage: { hosts: "w1", vars: hooks } },
        shell: [{ match: failing, code: 7, stderr: "ceph is unwell", times: 1 }],
      });
      const first = (await s.upgrade()).exits(1);
      expect(first.text).toMatch(new RegExp(`kuberoll_${failing}.*ceph is unwell`));
      expect(s.kubelets().w2).toBe(failing === "after_run" ? NEW : OLD);
      expect(s.cordoned()).toEqual(failing === "before_uncordon" ? ["w1"] : []);
      (await s.upgrade()).exits(0);
      expect(ran(s)).toEqual(HOOKS.flatMap((name) => Array(name === failing ? 2 : 1).fill(`w1: ${name}`)));
      s.expectUpgraded();
    },
  );

  it("are not repeated after a kill, and a node's remaining ones still run", async () => {
    const s = scenario({ groups: { storage: { hosts: "w1", vars: hooks } } });
    await s.upgrade(
      "",
      atStep("w1", "settle", (command) => command.kill()),
    );
    (await s.upgrade()).exits(0);
    expect(ran(s)).toEqual(HOOKS.map((name) => `w1: ${name}`));
  });

  it("run on a node that is not drained", async () => {
    const s = scenario({ hosts: "cp1", vars: hooks });
    (await s.upgrade()).exits(0);
    expect(ran(s)).toEqual(HOOKS.map((name) => `cp1: ${name}`));
  });

  it("are refused before any change if they are wrong", async () => {
    const s = scenario({ groups: { storage: { hosts: "w2", vars: { kuberoll_after_uncordon: [{ shel: "x" }] } } } });
    expect((await s.upgrade()).exits(2).stderr).toMatch(/hosts.yml:\d+.*shel/s);
    expect(s.writes()).toEqual([]);
  });

  it("are not lost to a misspelt name without a word", async () => {
    const s = scenario({ vars: { kuberoll_befor_drain: [say("x")] } });
    expect((await s.plan()).text).toMatch(/kuberoll_befor_drain.*kuberoll_before_drain/);
  });
});

describe("a task", () => {
  async function play(tasks, { shell = [], ...more } = {}) {
    const s = scenario({ hosts: "cp1 w1 w2 w3", shell });
    const book = s.write("book.yml", [{ hosts: "kuberoll_workers", tasks, ...more }]);
    return { s, command: await s.run(`run ${book} --yes --json`) };
  }

  it("sees what an earlier one registered on its host, in when and in templates", async () => {
    const { s, command } = await play(
      [say("look", { register: "look" }), say("got {{ look.stdout }}", { when: "look.stdout != ''" })],
      { shell: [{ match: "look", host: "w2", stdout: "{{ 6 * 7 }}\n" }] },
    );
    command.exits(0);
    expect(ran(s).slice(3)).toEqual(["w2: got {{ 6 * 7 }}"]);
  });

  it("is retried until its condition holds, with the delay between", async () => {
    const until = { register: "out", until: "out.stdout == 'up'", retries: 5, delay: 10 };
    const shell = [
      { match: "poll", stdout: "down", times: 2 },
      { match: "poll", stdout: "up" },
    ];
    const { s, command } = await play([say("poll", until)], { hosts: "w1", shell });
    command.exits(0);
    const times = s.truth.shellRuns.map(({ time }) => time);
    expect(times).toHaveLength(3);
    expect(times[2] - times[0]).toBeGreaterThanOrEqual(20_000);
  });

  it("fails when its retries are used up", async () => {
    const { s, command } = await play([say("poll", { retries: 2, delay: 1 }), say("next")], {
      hosts: "w1",
      shell: [{ match: "poll", code: 1 }],
    });
    expect(command.exits(1).summary.failure.message).toContain("failed 3 times");
    expect(ran(s)).toEqual(Array(3).fill("w1: poll"));
  });

  it("runs once with run_once, and every host sees the result", async () => {
    const { s } = await play([say("once", { run_once: true, register: "out" }), say("{{ out.stdout }}")], {
      shell: [{ match: "once", stdout: "shared" }],
    });
    expect(ran(s)).toEqual(["w1: once", "w1: shared", "w2: shared", "w3: shared"]);
  });

  it("runs where delegate_to says, with its own host's variables and its environment", async () => {
    const environment = { WHO: "{{ inventory_hostname }}" };
    const { s } = await play(
      [say("{{ kuberoll_node }}", { delegate_to: "cp1" }), say("here", { delegate_to: "localhost", environment })],
      { hosts: "w2" },
    );
    expect(ran(s)).toEqual(["cp1: w2", "localhost: here"]);
    expect(s.truth.shellRuns[1].environment).toMatchObject({ WHO: "w2" });
  });

  it.each([
    [undefined, "1a 2a 3a 1b 2b 3b"],
    [1, "1a 1b 2a 2b 3a 3b"],
    [[1, "100%"], "1a 1b 2a 3a 2b 3b"],
  ])("goes through hosts in batches of serial %j", async (serial, order) => {
    const { s } = await play([say("a"), say("b")], { serial });
    expect(ran(s).join(" ").replace(/w|: /g, "")).toBe(order);
  });

  it("names its file and line when a variable is undefined", async () => {
    const { s, command } = await play([say("a"), say("{{ nonesuch }}")]);
    expect(command.exits(2).stderr).toMatch(/book.yml:\d+.*nonesuch/s);
    expect(ran(s)).toEqual([]);
  });
});

describe("the operator's controls", () => {
  it("soaks each node, and fails if it falls ill meanwhile", async () => {
    const s = scenario();
    const fallIll = atStep(
      "w1",
      "wait_for_workloads",
      () => s.world.after(60_000, () => s.world.stopKubelet("w1")),
      "step-finished",
    );
    const command = (await s.upgrade("--soak 3m", fallIll)).exits(1);
    expect(command.waits("cp1")).toContain("its soak time of 3m to pass");
    expect([command.summary.failure.host, s.kubelets().w2]).toEqual(["w1", OLD]);
  });

  it("finishes the node under way at the deadline, and begins no other", async () => {
    const s = scenario({ workloads: [{ name: "shop/slow", replicas: 2, nodes: ["w1", "w2"], stopSeconds: 900 }] });
    expect((await s.upgrade("--deadline 10m")).exits(130).summary.outcome).toBe("paused");
    expect([s.kubelets(), s.cordoned(), s.marks()]).toEqual([{ cp1: NEW, w1: NEW, w2: OLD }, [], []]);
    (await s.upgrade()).exits(0);
    s.expectUpgraded();
  });

  it("asks before each node, stops at a no, and holds the fake's time while it asks", async () => {
    const s = scenario();
    const onEvent = (event) => void times.push(Date.parse(event.time));
    const times = [];
    const command = (await s.upgrade("--confirm-each", { answers: ["y", "y", "y", "n"], onEvent })).exits(130);
    expect(command.stderr.match(/go on with \w+/g).map((it) => it.slice(11))).toEqual(["cp1", "cp1", "w1", "w2"]);
    expect([s.kubelets(), s.marks()]).toEqual([{ cp1: NEW, w1: NEW, w2: OLD }, []]);
    expect(times.at(-1) - times[0]).toBeLessThan(600_000);
  });
});

it("writes Kubernetes Events on the Nodes", async () => {
  const s = scenario({ of: { w2: { brokenKubelet: NEW } } });
  await s.upgrade();
  const about = (name) =>
    s.truth
      .objects("events")
      .filter(({ involvedObject }) => involvedObject.name === name)
      .map(({ type, reason }) => `${type} ${reason}`);
  expect(about("w1")).toEqual(["Normal MaintenanceStarted", "Normal MaintenanceFinished"]);
  expect(about("w2")).toEqual(["Normal MaintenanceStarted", "Warning MaintenanceFailed"]);
});
