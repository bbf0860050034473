import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { fakeHosts } from "../../../src/drivers/fake/index.js";
import { cluster, stepsOf, TO } from "./support.js";

it.each([
  [
    "mixed versions, other node names and a cordon",
    {
      hosts: [
        { name: "b", role: "worker", nodeName: "node-2", version: "1.31.4" },
        { name: "m", role: "control-plane", nodeName: "node-0" },
        { name: "a", role: "worker", nodeName: "node-1", cordoned: true },
        { name: "c", role: "worker" },
      ],
    },
    [],
  ],
  ["three control planes and two minors", { hosts: fakeHosts(3, 2), version: "1.31.4" }, []],
  ["a limit", {}, ["--limit", "cp1,w2"]],
  ["removed add-ons and external etcd", { removedAddons: ["coredns", "kube-proxy"], externalEtcd: true }, []],
  [
    "Kubespray's hosts",
    { version: "1.30.3", hosts: fakeHosts(1, 2).map((host) => ({ ...host, builder: "kubespray", install: "binary" })) },
    [],
  ],
  [
    "a dead worker that was accepted",
    { hosts: [...fakeHosts(1, 2), { name: "w3", dead: true }] },
    ["--accept", "dead-worker"],
  ],
])("gives the real run's steps in order, with %s", async (_, spec, flags) => {
  const { rehearse, upgrade } = cluster(spec);
  const rehearsed = await rehearse(...flags);
  const real = await upgrade(...flags);
  expect([rehearsed.code, real.code], rehearsed.stderr + real.stderr).toEqual([0, 0]);
  expect(stepsOf(rehearsed)).toEqual(stepsOf(real));
  const warnings = ({ events }) => events.filter(({ type }) => type === "notice").map(({ message }) => message);
  expect(warnings(real)).toEqual(expect.arrayContaining(warnings(rehearsed)));
  expect(rehearsed.events[0].plan.findings).toEqual(real.events.find(({ plan }) => plan).plan.findings);
});

it("writes nothing and runs no hook, but shows each in the timeline", async () => {
  const { world, rehearse } = cluster(
    {},
    {
      nap: "a while",
      kuberoll_before_run: [
        { name: "Tell", uri: { url: "http://127.0.0.1:9/" }, delegate_to: "localhost", run_once: true },
      ],
      kuberoll_before_drain: [
        { name: "Ask", pause: { prompt: "Go on?" }, when: "inventory_hostname == 'w1'" },
        {
          name: "Ceph",
          shell: "ceph health",
          register: "ceph",
          until: "'OK' in ceph.stdout",
          delegate_to: "localhost",
        },
      ],
      kuberoll_after_uncordon: [{ name: "Rest {{ nap }}", pause: { minutes: 30 }, when: "ceph is defined" }],
    },
  );
  const calls = [];
  world.intercept = (effect) => void ((effect.writes || effect.target === "admin") && calls.push(effect.method));

  const { code, events, last } = await rehearse();

  expect([code, calls, world.truth.shellRuns]).toEqual([0, [], []]);
  const ran = events.filter(({ type, outcome }) => type === "step-finished" && outcome !== "skipped");
  const hostsOf = (name) => ran.filter((event) => event.name === name).map(({ host, step }) => `${host} ${step}`);
  expect(hostsOf("Tell")).toContain("cp1 uri");
  expect(hostsOf("Rest {{ nap }}")).toHaveLength(3);
  expect(hostsOf("Ask")).toEqual(["w1 pause"]);
  expect(hostsOf("Ceph")).toEqual(["cp1 shell", "w1 shell", "w2 shell"]);
  expect(last.estimatedSeconds).toBeGreaterThan(90 * 60);
});

it("keeps each group's settings", async () => {
  const { rehearse } = cluster(
    { hosts: fakeHosts(1, 5), workloads: [] },
    {},
    {
      db: { hosts: { w2: {}, w3: {} }, vars: { kuberoll_group_max_unavailable: 1 } },
      edge: { hosts: { w5: {} }, vars: { kuberoll_drain: false } },
    },
  );
  const steps = stepsOf(await rehearse("--max-unavailable", "3"));
  expect(steps).not.toContain("w5 drain");
  expect(steps.indexOf("w4 cordon")).toBeLessThan(steps.indexOf("w2 uncordon"));
  expect(steps.indexOf("w3 cordon")).toBeGreaterThan(steps.indexOf("w2 uncordon"));
});

it("reports the lowest availability, in the closing event and the report", async () => {
  const workloads = [
    { name: "shop/solo", replicas: 1 },
    { name: "shop/web", replicas: 2, budget: { minAvailable: 1 } },
  ];
  const { rehearse, dir } = cluster({ workloads });
  const { last, events } = await rehearse("--report", join(dir, "r.html"));
  expect(events.every(({ time, type }) => time && type)).toBe(true);
  expect(last.type).toBe("rehearsal-finished");
  expect(last.availability.filter(({ workload }) => workload.startsWith("shop/"))).toEqual([
    { workload: "shop/solo", kind: "Deployment", replicas: 1, lowest: 0 },
    { workload: "shop/web", kind: "Deployment", replicas: 2, lowest: 1 },
  ]);
  expect(readFileSync(join(dir, "r.html"), "utf8")).toMatch(/Rehearsal: .*shop\/solo/s);
});

it("sticks where the real run does, lists the blocker, and ends even if the drain has no time limit", async () => {
  const { run, upgrade } = cluster({
    workloads: [{ name: "shop/db", replicas: 1, nodes: ["w2"], budget: { minAvailable: 1 } }],
  });
  const { code, stdout } = await run("rehearse", ...TO, "--drain-timeout", "0s");
  expect(code).toBe(1);
  expect(stdout).toMatch(/budget-never-met.*The run would stick on w2, at drain/s);
  expect((await upgrade("--accept", "budget-never-met")).last.summary.failure).toMatchObject({
    host: "w2",
    step: "drain",
  });
});

it.each([
  ["w2:never-returns", 1],
  ["w2:bad-kubelet", 1],
  ["cp1:kubeadm-fails", 1],
  ["w1:reboots", 0],
  ["w1:link-drops", 0],
])("strikes with %s", async (fault, expected) => {
  const { code, events, last, stderr } = await cluster().rehearse("--fault", fault);
  const [host, kind] = fault.split(":");
  expect(code, stderr).toBe(expected);
  expect(events).toContainEqual(
    expect.objectContaining({ type: "notice", host, message: expect.stringContaining(kind) }),
  );
  expect(last.stuck?.host).toBe(expected ? host : undefined);
});

it.each([
  ["w1:melts", "never-returns"],
  ["w1", "HOST:KIND"],
  ["w9:reboots", "cp1, w1 and w2"],
])("refuses the fault %s", async (fault, hint) => {
  const { code, stderr } = await cluster().rehearse("--fault", fault);
  expect([code, stderr]).toEqual([2, expect.stringContaining(hint)]);
});

it("is blocked by a host that cannot be reached", async () => {
  const { world, rehearse } = cluster();
  world.refuse("w1", "authentication");
  expect((await rehearse()).last).toMatchObject({
    type: "error",
    exitCode: 3,
    details: [expect.stringContaining("w1")],
  });
});

it("exits 3 when the plan is blocked, though no step would stick", async () => {
  const { run } = cluster({ version: "1.34.3", hosts: fakeHosts(1, 2).map((host) => ({ ...host, cgroupVersion: 1 })) });
  const { code, stdout } = await run("rehearse", "--to", "1.35");
  expect([code, stdout]).toEqual([3, expect.stringContaining("The run would not start")]);
  expect(stdout).not.toContain("would finish");
});

it("has nothing to do at the target", async () => {
  const { code, last } = await cluster({ version: "1.33.4" }).rehearse();
  expect([code, last.plan.steps]).toEqual([0, []]);
});

it("rehearses the rest of a run that failed", async () => {
  const { world, upgrade, rehearse } = cluster();
  world.breakKubelet("w1", "1.33");
  expect((await upgrade()).code).toBe(1);
  const rehearsed = await rehearse();
  expect(rehearsed.code, rehearsed.stderr).toBe(0);
  expect(stepsOf(rehearsed).filter((step) => step.endsWith("restart_kubelet"))).toEqual([
    "w1 restart_kubelet",
    "w2 restart_kubelet",
  ]);
});

it.each([60, 130, 160, 175, 190, 205])("rehearses the rest of a run that was killed after %i s", async (seconds) => {
  const { world, upgrade, rehearse } = cluster();
  const killed = new Promise((resolve) => world.after(seconds * 1000, () => resolve(world.sessions.at(-1).kill())));
  expect(await Promise.race([killed, upgrade()])).toBeUndefined();
  await world.advance(300_000);
  const { code, stderr, events } = await rehearse();
  expect(code, stderr).toBe(0);
  const { nodes } = events.find(({ type }) => type === "run-finished").summary;
  expect(nodes.map(({ after, cordoned }) => [after, cordoned])).toEqual(Array(3).fill(["1.33.4", false]));
});

it("takes a saved plan's text as text", async () => {
  const { run, bare, file } = cluster({}, { kuberoll_before_drain: [{ name: "{{ 6 * 7 }}", shell: "true" }] });
  await run("plan", ...TO, "--out", file);
  const { events } = await bare("rehearse", "--plan", file, "--json");
  expect(events.find(({ hook }) => hook).name).toBe("{{ 6 * 7 }}");
});
