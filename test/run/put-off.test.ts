import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { execute, loadInventory, loadPlaybook, openSite } from "../../src/index.js";
import { atStep, isStep, KILLED, NEW, OLD, type ScenarioSpec, scenario } from "../support/scenario.js";

const STUCK = "--accept budget-never-met --drain-timeout 60s";
const HOOKS = {
  kuberoll_before_drain: [{ shell: "open" }],
  kuberoll_before_uncordon: [{ shell: "close" }],
  kuberoll_after_uncordon: [{ shell: "closed" }],
};

/** Each of `stuck` has a pod whose PodDisruptionBudget allows no disruption. */
function stuckOn(stuck: string, spec: ScenarioSpec = {}) {
  const guarded = stuck
    .split(" ")
    .map((node) => ({ name: `shop/on-${node}`, replicas: 1, nodes: [node], budget: { minAvailable: 1 } }));
  const s = scenario({ hosts: "cp1 w1 w2 w3", workloads: guarded, ...spec });
  return {
    ...s,
    relax: (node: string) =>
      s.patch(`/apis/policy/v1/namespaces/shop/poddisruptionbudgets/on-${node}`, { spec: { minAvailable: 0 } }),
    scripts: (host: string) => s.truth.shellRuns.filter((it) => it.host === host).map(({ script }) => script),
    play: (...plays: object[]) => `run ${s.write("own.yml", plays)} --yes --json ${STUCK}`,
  };
}

function endings({ events }, play = "workers") {
  return events
    .filter((it) => it.type === "host-finished" && it.play.includes(play))
    .map(({ host, outcome, putOff }) => `${host} ${outcome}${putOff ? " put-off" : ""}`);
}

function onPutOff(host: string, act: (command) => void) {
  return { onEvent: (event, command) => event.putOff?.host === host && event.outcome === "stopped" && act(command) };
}

const around = (...tasks: object[]) => [{ cordon: null }, { drain: null }, ...tasks, { uncordon: null }];
const workers = (tasks: object[], more = {}) => ({
  name: "workers",
  hosts: "kuberoll_workers",
  serial: 1,
  tasks,
  ...more,
});

it("upgrades the others, leaves the stuck one as it was, and later does only that one", async () => {
  const s = stuckOn("w2");
  const config = "/var/lib/kubelet/config.yaml";
  s.world.writeFile("w2", config, `${s.truth.file("w2", config)}maxPods: 250\n`);
  const before = s.truth.file("w2", config);
  const first = (await s.upgrade(`${STUCK} --accept kubelet-config-edited`)).exits(1);
  expect(endings(first)).toEqual(["w1 done", "w2 stopped put-off", "w3 done", "w2 failed put-off"]);
  expect(s.kubelets()).toEqual({ cp1: NEW, w1: NEW, w2: OLD, w3: NEW });
  expect([s.cordoned(), s.marks(), s.truth.file("w2", config)]).toEqual([[], [], before]);
  const why = { host: "w2", step: "drain", details: [expect.stringContaining("shop/on-w2")], fix: expect.any(String) };
  expect(first.summary).toMatchObject({ outcome: "failed", failure: why, putOff: [why] });
  expect(first.text).toContain("w2 was put off, and is in service as it was.");
  expect(readFileSync(/Report +(\S+)/.exec(first.stderr)?.[1] ?? "", "utf8")).toMatch(/<h2>Put off[\s\S]+?shop\/on-w2/);
  const events = s.world.request({ method: "GET", path: "/api/v1/namespaces/default/events" }).body.items;
  expect(events.filter(({ reason }) => reason === "MaintenancePutOff")).toMatchObject(
    Array(2).fill({ type: "Warning", involvedObject: { name: "w2" }, message: expect.stringContaining("shop/on-w2") }),
  );

  expect((await s.run("status --json")).json.run).toMatchObject({ inProgress: [], putOff: [why] });
  expect((await s.run("status")).text).toMatch(/w2 is put off: .*shop\/on-w2/);
  expect(endings((await s.upgrade(STUCK)).exits(1))).toEqual(["w2 failed put-off"]);

  s.relax("w2");
  const last = (await s.upgrade(STUCK)).exits(0);
  expect(new Set(last.events.flatMap((it) => (it.type === "host-started" ? it.host : [])))).toEqual(new Set(["w2"]));
  expect(last.summary.putOff).toBeUndefined();
  s.expectUpgraded();
});

it("reboots each node once over both commands, and says so in plain lines", async () => {
  const s = stuckOn("w1");
  const { text } = (await s.run(`run reboot --yes ${STUCK}`)).exits(1);
  expect(text).toMatch(/w1 ■ put off after .*Put off until the others are done.*Reboot the workers: second try on w1/);
  s.relax("w1");
  (await s.run(`run reboot --yes ${STUCK}`)).exits(0);
  expect(s.writes().filter((it) => it.endsWith(" reboot"))).toEqual(
    ["cp1", "w2", "w3", "w1"].map((it) => `${it} reboot`),
  );
});

it("steers pods away from it meanwhile, and opens its hooks again but repeats no task", async () => {
  const s = stuckOn("w1", { vars: HOOKS });
  let marks: string[] = [];
  const command = await s.run(
    s.play(workers([{ shell: "once" }, ...around({ shell: "work" })])),
    atStep("w3", "drain", () => {
      marks = s.marks().filter((it) => it.startsWith("w1"));
      s.relax("w1");
    }),
  );
  command.exits(0);
  expect(marks).toEqual(["w1 kuberoll.io/awaiting-maintenance"]);
  expect(s.scripts("w1")).toEqual(["once", "open", "close", "closed", "open", "work", "close", "closed"]);
  const progress = command.events.findLast(({ type }) => type === "progress");
  expect([progress.done, s.marks()]).toEqual([progress.total, []]);
});

it("makes the next worker the canary, alone, and then opens the window", async () => {
  const s = stuckOn("w1", { hosts: "cp1 w1 w2 w3 w4 w5", removedAddons: ["coredns"] });
  const { events } = (await s.upgrade(`${STUCK} --max-unavailable 3`)).exits(1);
  const order = events.filter((it) => it.type.startsWith("host-") && it.play === "Upgrade the workers");
  expect(
    order
      .slice(0, 6)
      .map(({ type, host }) => `${host}${type === "host-started" ? "+" : "-"}`)
      .join(" "),
  ).toMatch(/^w1\+ w1- w2\+ w2- w\d\+ w\d\+$/);
});

it("gives each its second try, and names all that still stick", async () => {
  const s = stuckOn("w1 w2 w4 w5", { hosts: "cp1 w1 w2 w3 w4 w5" });
  const command = await s.upgrade(
    STUCK,
    onPutOff("w5", () => s.relax("w2")),
  );
  expect(endings(command.exits(1)).slice(5)).toEqual([
    "w1 failed put-off",
    "w2 done",
    "w4 failed put-off",
    "w5 failed put-off",
  ]);
  for (const part of ["shop/on-w1", "shop/on-w4", "shop/on-w5", "w1, w4 and w5 were put off"])
    expect(command.stderr.replace(/\s+/g, " ")).toContain(part);
});

it("stops after three in a row, and the next command begins with the others", async () => {
  const s = stuckOn("w1 w2 w3", { hosts: "cp1 w1 w2 w3 w4" });
  const first = (await s.upgrade(STUCK)).exits(1);
  expect(endings(first)).toEqual(["w1", "w2", "w3"].map((it) => `${it} stopped put-off`));
  expect([first.summary.notes[0], s.cordoned(), s.marks()]).toEqual([
    "3 nodes in a row were put off, so the run stopped.",
    [],
    [],
  ]);
  expect(endings((await s.upgrade(STUCK)).exits(1))[0]).toBe("w4 done");
});

it("begins no later minor while one that cannot wait for it is left", async () => {
  const s = stuckOn("w1");
  const { summary } = (await s.upgrade(`--to 1.36 ${STUCK}`)).exits(1);
  expect([summary.failure.host, s.truth.configuredVersion.slice(0, 4), s.kubelets().w1]).toEqual(["w1", "1.35", OLD]);
  s.relax("w1");
  (await s.upgrade(`--to 1.36 ${STUCK}`)).exits(0);
  s.expectUpgraded("1.36.2");
});

it("lets the other workers do their later plays, and holds back any other play", async () => {
  const s = stuckOn("w1");
  const line = s.play(workers(around({ shell: "work" })), workers([{ shell: "next" }]), {
    hosts: "localhost",
    tasks: [{ shell: "announce" }],
  });
  (await s.run(line)).exits(1);
  expect(["w1", "w2", "localhost"].map(s.scripts)).toEqual([[], ["work", "next"], []]);
  s.relax("w1");
  (await s.run(line)).exits(0);
  expect(["w1", "w2", "localhost"].map(s.scripts)).toEqual([["work", "next"], ["work", "next"], ["announce"]]);
});

it("still checks the finished nodes", async () => {
  const s = stuckOn("w1");
  let tries = 0;
  const command = await s.upgrade(STUCK, {
    onEvent: (event) => isStep(event, "w1", "drain", "step-finished") && ++tries === 2 && s.world.stopKubelet("w3"),
  });
  expect(command.exits(1).summary).toMatchObject({
    failure: { message: expect.stringContaining("w3") },
    putOff: [{ host: "w1" }],
  });
});

describe("stops the run at once", () => {
  it("for a control plane", async () => {
    const s = stuckOn("cp1");
    const { summary } = (await s.upgrade(STUCK)).exits(1);
    expect([summary.failure.host, summary.putOff, s.kubelets().w1]).toEqual(["cp1", undefined, OLD]);
  });

  it.each([
    ["close", ["w1"]],
    ["closed", []],
  ])("if the closing hook `%s` fails", async (script, cordoned) => {
    const vars = {
      ...HOOKS,
      [script === "close" ? "kuberoll_before_uncordon" : "kuberoll_after_uncordon"]: [{ shell: "bad" }],
    };
    const s = stuckOn("w1", { vars, shell: [{ match: "bad", host: "w1", code: 1 }] });
    const command = (await s.upgrade(STUCK)).exits(1);
    expect([endings(command), s.cordoned()]).toEqual([["w1 failed"], cordoned]);
  });

  it("for a worker that has been changed", async () => {
    const s = stuckOn("w1");
    const command = await s.run(s.play(workers([{ reboot: null }, ...around()])));
    expect([endings(command.exits(1)), s.cordoned()]).toEqual([["w1 failed"], ["w1"]]);
  });

  it("for another failure, and still names the node that was put off", async () => {
    const s = stuckOn("w1", { of: { w2: { brokenKubelet: NEW } } });
    const command = (await s.upgrade(STUCK)).exits(1);
    expect(endings(command)).toEqual(["w1 stopped put-off", "w2 failed"]);
    expect(command.stderr).toContain("shop/on-w1");
  });
});

describe("while one is put off", () => {
  it("Ctrl-C leaves no mark, and abort has nothing to undo", async () => {
    const s = stuckOn("w1", { vars: HOOKS });
    const { summary } = (
      await s.upgrade(
        STUCK,
        onPutOff("w1", (command) => command.signal()),
      )
    ).exits(130);
    expect([summary.outcome, summary.putOff.length, s.marks()]).toEqual(["interrupted", 1, []]);
    expect((await s.run("abort --yes")).exits(0).text).not.toContain("No hook was run");
    expect((await s.run("status --json")).json.run).toBeUndefined();
  });

  it("a killed run resumes with the node that is out, and tries the stuck one last", async () => {
    const s = stuckOn("w1");
    (
      await s.upgrade(
        STUCK,
        atStep("w2", "restart_kubelet", (command) => command.kill()),
      )
    ).exits(KILLED);
    s.relax("w1");
    expect(endings((await s.upgrade(STUCK)).exits(0))).toEqual(["w2 done", "w3 done", "w1 done"]);
    s.expectUpgraded();
  });

  it("--confirm-each asks before the second try", async () => {
    const s = stuckOn("w2", { hosts: "cp1 w1 w2" });
    const command = await s.run(`${s.play(workers(around()))} --confirm-each`, { answers: ["y", "y", "n"] });
    expect(command.exits(130).summary).toMatchObject({ outcome: "paused", putOff: [{ host: "w2" }] });
  });

  it("no second try begins after the deadline", async () => {
    const s = stuckOn("w2", { hosts: "cp1 w1 w2" });
    const command = await s.run(`${s.play(workers(around()))} --deadline 45s`);
    expect([endings(command.exits(130)), s.marks()]).toEqual([["w1 done", "w2 stopped put-off"], []]);
  });
});

it.each([{ retries: 1 }, { no_log: true }, { run_once: true }])("puts off a drain that has %o", async (keywords) => {
  const s = stuckOn("w1");
  const command = await s.run(s.play(workers([{ drain: null, ...keywords }, { uncordon: null }])));
  expect(endings(command).slice(0, 3)).toEqual(["w1 stopped put-off", "w2 done", "w3 done"]);
});

it("does not retry a drain that the operator has put off, and records the choice", async () => {
  const s = stuckOn("w1");
  const playbook = loadPlaybook(s.write("own.yml", [workers([{ drain: null, retries: 5 }, { uncordon: null }])]));
  const site = await openSite(await loadInventory({ sources: [`${s.directory}/hosts.yml`] }), {
    backends: [s.world.backend()],
  });
  const [offered, events] = [[], []];
  const choose = async (_question: string, choices: string[]) => offered.push(choices[1]) && 1;
  const request = { playbook, accept: ["budget-never-met"], backupDir: "/b" };
  await execute(site, request, { emit: (event) => events.push(event), choose }).finally(() => site.close());
  expect(offered).toEqual(["Put w1 off until the other nodes are done", "Give up on w1"]);
  expect(events.map(({ message }) => message)).toContain("The operator chose: Give up on w1");
});

it("repeats a run_once hook that was closed, and no run_once task", async () => {
  const s = stuckOn("w1", { vars: { kuberoll_before_drain: [{ shell: "open", run_once: true }] } });
  const line = s.play(workers(around({ shell: "work", run_once: true })));
  (
    await s.run(
      line,
      onPutOff("w1", () => s.relax("w1")),
    )
  ).exits(0);
  expect(["w1", "w2", "w3"].map(s.scripts)).toEqual([["open", "open"], ["open", "work"], []]);
});

it("is rehearsed", async () => {
  const s = stuckOn("w1 w3");
  const command = (await s.run(`rehearse --to ${NEW} --json ${STUCK}`)).exits(1);
  expect(command.events.at(-1)).toMatchObject({ stuck: { host: "w1" }, putOff: [{ host: "w1" }, { host: "w3" }] });
  expect(command.text).toContain("w1 and w3 would be put off");
});
