import { expect, it } from "vitest";
import { atStep, NEW, type ScenarioSpec, scenario } from "../support/scenario.js";

const TOLD = ["kind", "host", "step", "reason"];
const TELL = {
  name: "Tell",
  shell: "tell {{ inventory_hostname }}",
  environment: Object.fromEntries(TOLD.map((name) => [name, `{{ kuberoll_failure_${name} }}`])),
  delegate_to: "localhost",
};
const STUCK = [{ name: "shop/db", replicas: 1, nodes: ["w1"], budget: { minAvailable: 1 } }];

function telling({ vars, ...spec }: ScenarioSpec = {}, hook: object[] = [TELL]) {
  const s = scenario({ ...spec, vars: { kuberoll_on_failure: hook, ...vars } });
  const told = () =>
    s.truth.shellRuns
      .filter(({ script }) => script.startsWith("tell"))
      .map(({ script, environment }) => ({ as: script.slice(5), ...environment }));
  return { ...s, told };
}

it("is listed in the plan, and runs neither there, in a rehearsal nor after a success", async () => {
  const s = telling();
  expect((await s.plan()).json.onFailure.map(({ host, name }) => `${host} ${name}`)).toEqual([
    "cp1 Tell",
    "w1 Tell",
    "w2 Tell",
  ]);
  for (const flag of ["", " --markdown"])
    expect((await s.run(`plan --to ${NEW}${flag}`)).text).toMatch(/Only on trouble.*Tell/);
  const rehearsal = (await s.run(`rehearse --to ${NEW} --json --fault w1:kubeadm-fails`)).exits(1);
  expect(rehearsal.events.filter(({ hook }) => hook)).toEqual([]);
  (await s.upgrade("--dry-run")).exits(0);
  (await s.upgrade()).exits(0);
  expect(s.told()).toEqual([]);
});

it.each([
  [{ shell: "{{ kuberoll_failure_reson }}" }, "kuberoll_failure_reson"],
  [{ shel: "x" }, "shel"],
  [{ reboot: null }, "neither disturb a node"],
  [{ pause: null }, "nor ask a question"],
])("refuses %o before any change", async (task, words) => {
  const s = telling({}, [task]);
  expect((await s.upgrade()).exits(2).text).toContain(words);
  expect(s.writes()).toEqual([]);
});

it("is told of a failure once, with secrets masked and the reason left as text", async () => {
  const s = telling({
    vars: {
      api_token: "hunter2-hunter2",
      kuberoll_before_drain: [{ wait_for: { path: "/x", timeout: 1, msg: "{{ api_token }} {{ '{{' }} 6 * 7 }}" } }],
    },
  });
  (await s.upgrade()).exits(1);
  expect(s.told()).toEqual([
    {
      as: "cp1",
      kind: "failed",
      host: "cp1",
      step: "wait_for",
      reason: expect.stringContaining("******** {{ 6 * 7 }}"),
    },
  ]);
});

it("is told when a node is put off, and when it sticks again", async () => {
  const s = telling({ workloads: STUCK });
  (await s.upgrade("--accept budget-never-met")).exits(1);
  const about = { as: "w1", host: "w1", step: "drain", reason: expect.stringContaining("shop/db") };
  expect(s.told()).toEqual(["put-off", "failed"].map((kind) => ({ kind, ...about })));
});

it("is told of an interruption, and of a pause that belongs to no host", async () => {
  const s = telling();
  (
    await s.upgrade(
      "",
      atStep("w1", "cordon", (command) => command.signal()),
    )
  ).exits(130);
  (await s.upgrade("--confirm-each", { answers: ["n"] })).exits(130);
  expect(s.told()).toMatchObject([
    { kind: "interrupted", host: "w1" },
    { kind: "paused", host: "", as: "cp1", reason: "Stopped before w1, as asked." },
  ]);
});

it.each(["w1", "cp1"])("reaches localhost when %s has died, past a task that needs that host", async (host) => {
  const s = telling({}, [{ name: "Collect", shell: "journalctl" }, TELL]);
  const { summary, events } = (
    await s.upgrade(
      "",
      atStep(host, "restart_kubelet", () => s.world.die(host)),
    )
  ).exits(1);
  expect(s.told()).toMatchObject([{ kind: "failed", host }]);
  expect(summary.failure).toMatchObject({ host, step: "restart_kubelet" });
  expect(summary.notes[0]).toContain('"Collect" of kuberoll_on_failure was not done');
  expect(events.find(({ type, name }) => type === "step-finished" && name === "Collect").seconds).toBeLessThan(75);
});

it("cuts off a task that hangs or keeps retrying, and keeps the first failure", async () => {
  const hook = [{ shell: "hang" }, { shell: "bad", retries: 1000, delegate_to: "localhost" }, TELL];
  const shell = [
    { match: "hang", seconds: 9000 },
    { match: "bad", code: 1 },
  ];
  const s = telling({ of: { w1: { brokenKubelet: NEW } }, shell }, hook);
  const { summary, events } = (await s.upgrade()).exits(1);
  expect([summary.failure.step, s.told().length]).toEqual(["restart_kubelet", 1]);
  const failed = events.filter(({ step, outcome }) => step === "shell" && outcome === "failed");
  expect(failed.map(({ seconds }) => Math.round(seconds / 10) * 10)).toEqual([60, 70]);
});

it("runs anew on a host each time, and hands a registered result on", async () => {
  const hook = [
    { shell: "collect", register: "found" },
    { shell: "tell {{ found.stdout }}", delegate_to: "localhost" },
  ];
  const s = telling({ of: { w1: { brokenKubelet: NEW } }, shell: [{ match: "collect", stdout: "this" }] }, hook);
  (await s.upgrade()).exits(1);
  (await s.upgrade()).exits(1);
  expect(s.truth.shellRuns.map(({ script }) => script)).toEqual(["collect", "tell this", "collect", "tell this"]);
});

it("touches no host once the lock is lost, and still tells", async () => {
  const s = telling({}, [{ shell: "collect" }, { pause: { seconds: 2 }, delegate_to: "localhost" }, TELL]);
  let isTaken = false;
  const command = await s.upgrade("", {
    ...atStep("w1", "drain", () => (isTaken = true)),
    alter: (host) => ({
      claimLock: async (record) =>
        isTaken
          ? { record: { ...record, token: "other", epoch: 99 }, ageMs: 0, released: false }
          : host.claimLock(record),
    }),
  });
  expect(command.exits(4).summary.notes).toEqual([expect.stringContaining("lost the cluster's lock")]);
  expect(s.truth.shellRuns.map(({ host }) => host)).toEqual(["localhost"]);
});

it("is told when a resumed run stops before it has begun", async () => {
  const s = telling();
  await s.upgrade(
    "",
    atStep("cp1", "kubeadm_upgrade", (command) => s.world.after(5000, () => command.kill())),
  );
  const onEvent = ({ message }, command) => message?.startsWith("Picking up") && command.signal();
  const { summary } = (await s.upgrade("", { onEvent })).exits(130);
  expect([summary, s.told()]).toMatchObject([undefined, [{ kind: "interrupted" }]]);
});
