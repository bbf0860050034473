import { setImmediate as turn } from "node:timers/promises";
import { expect, test } from "vitest";
import { FakeWorld } from "../../../src/drivers/fake/index.js";
import { sleep } from "../../../src/util/clock.js";
import { kubeadmJob, runJob, setUp, stage, TARGET } from "./support.js";

async function idle() {
  for (let turns = 0; turns < 50; turns++) await turn();
}

test("timers fire in order, and time stands still when nobody waits", async () => {
  const { world, session, host } = setUp();
  const start = world.now;
  const fired: number[] = [];
  session.clock.after(5, () => fired.push(-1))();
  await Promise.all([3000, 1000, 2000].map((ms) => sleep(session.clock, ms).then(() => fired.push(world.now - start))));
  expect(fired).toEqual([1000, 2000, 3000]);
  void host("cp1").apiWatch("/api/v1/pods?watch=true&timeoutSeconds=300", () => {}, new AbortController().signal);
  await idle();
  expect(world.now - start).toBeLessThan(3100);
});

test("a hold stops time, and so does closing the session", async () => {
  const { world, session } = setUp();
  const tick = () => session.clock.after(1000, tick);
  const start = world.now;
  const release = session.clock.hold?.();
  tick();
  await idle();
  expect(world.now).toBe(start);
  release?.();
  await idle();
  await session.close();
  const closedAt = world.now;
  await idle();
  expect(closedAt).toBeGreaterThan(start);
  expect(world.now).toBe(closedAt);
});

test("a killed session hangs while its job goes on for the next one", async () => {
  const { world, session, host, truth } = setUp();
  await stage(host("cp1"));
  world.intercept = ({ method, phase }) => (method === "startJob" && phase === "after" ? "kill" : undefined);
  const started = host("cp1")
    .startJob("up", kubeadmJob("apply"))
    .then(() => "replied");
  await session.killed;
  const status = await setUp({}, world).host("cp1").jobStatus("up", 600_000);
  expect(status.code).toBe(0);
  expect(truth.configuredVersion).toBe(TARGET);
  expect(await Promise.race([started, "hanging"])).toBe("hanging");
});

test.for([
  ["before", undefined],
  ["after", "text"],
])("a link dropped %s a write leaves %s", async ([when, content]) => {
  const { world, host, truth } = setUp();
  world.intercept = ({ phase }) => (phase === when ? "drop" : undefined);
  await expect(host("w1").writeFile("/a", "text")).rejects.toMatchObject({ fault: "dropped" });
  expect(truth.file("w1", "/a")).toBe(content);
});

test("a cut breaks a wait and refuses calls until it is mended", async () => {
  const { world, host } = setUp();
  world.after(1000, () => world.cut("w1", 60_000));
  await expect(stage(host("w1"))).rejects.toMatchObject({ fault: "dropped" });
  await expect(host("w1").facts()).rejects.toMatchObject({ fault: "unreachable" });
  await world.advance(60_000);
  expect((await host("w1").facts()).jobs).toMatchObject([{ running: false }]);
});

test("shell is recorded, and succeeds unless scripted", async () => {
  const { host, session, truth } = setUp({ shell: [{ match: "ceph", code: 3, stdout: "WARN", times: 1 }] });
  const job = { kind: "shell", script: "ceph health", environment: {} } as const;
  expect(await runJob(host("w1"), job)).toMatchObject({ code: 3, stdout: "WARN" });
  expect(await session.admin.run(job)).toMatchObject({ code: 0 });
  expect(truth.shellRuns.map((run) => run.host)).toEqual(["w1", "localhost"]);
});

test("a world saved in the middle of kubeadm ends as the original does", async () => {
  const { world, host } = setUp();
  await stage(host("cp1"));
  await host("cp1").startJob("up", kubeadmJob("apply"));
  await world.advance(50_000);
  const copy = FakeWorld.load(world.save());
  await Promise.all([world.advance(200_000), copy.advance(200_000)]);
  expect(copy.truth.configuredVersion).toBe(TARGET);
  expect(copy.truth.hosts()).toEqual(world.truth.hosts());
  expect(copy.truth.pods().length).toBe(world.truth.pods().length);
});
