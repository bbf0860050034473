import { setImmediate } from "node:timers/promises";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { LiveView } from "../../../src/cli/view/live.js";
import { isStep, scenario } from "../../support/scenario.js";
import { at, BUDGET_WAIT, START, samplePlan, sampleRun } from "./support/script.js";
import { STYLE, Terminal, widest } from "./support/terminal.js";

let now: number;

beforeEach(() => {
  now = START;
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
});
afterEach(() => vi.useRealTimers());

/** The tasks take up their events, and then frames are drawn. */
async function pass(ms: number) {
  await setImmediate();
  now += ms;
  vi.advanceTimersByTime(ms);
}

async function drainingOn(host: string, workers: number, terminal = new Terminal()) {
  const events = sampleRun(samplePlan({ workers }));
  const upTo = events.findIndex((event) => event.type === "waiting" && event.host === host) + 1;
  const view = new LiveView(terminal, STYLE).start(() => now);
  for (const event of events.slice(0, upTo)) view.handle(event);
  now = Date.parse(events[upTo - 1].time);
  await pass(5000);
  return { view, terminal, rest: events.slice(upTo) };
}

async function playing(play: string, hosts: string[], terminal = new Terminal()) {
  const view = new LiveView(terminal, STYLE).start(() => now);
  view.handle(at(0, { type: "run-started", run: "r", plan: samplePlan({ workers: hosts.length }) }));
  view.handle(at(0, { type: "play-started", play, hosts }));
  return { view, terminal };
}

test("a line a node, with its step, its time and what it waits for", async () => {
  const { view, terminal } = await drainingOn("w2", 5);
  expect(terminal.text).toMatch(/\d+% · 11m \d+s · about 6m left/);
  expect(terminal.text).toContain("▸ Upgrade the workers  1 of 5");
  expect(terminal.text).toMatch(/✔ w1 +v1.33.4 +done/);
  expect(terminal.text).toMatch(/w2 +v1.32.3 +Drain · 1 pod evicted · cordoned +5s\n +↳ waiting for shop\/db-0/);
  expect(terminal.text).toMatch(/w3 +v1.32.3 +queued/);
  await view.close();
});

test("with 1,000 nodes it shows the one at work and counts the rest", async () => {
  const { view, terminal } = await drainingOn("w500", 997);
  expect(terminal.text).toMatch(/w499 .* done.*\n.* w500 .* Drain/);
  expect(terminal.text).toContain("499 done · 1 at work · 497 queued");
  await view.close();
});

test.each([
  [79, 23, 1],
  [79, 23, 12],
  [79, 23, 200],
  [39, 7, 200],
])("a frame fits %i by %i with %i nodes waiting", async (width, height, busy) => {
  const hosts = Array.from({ length: 300 }, (_, at) => `w${at + 1}`);
  const { view, terminal } = await playing("Stage", hosts, new Terminal(width + 1, height + 1));
  for (const host of hosts.slice(0, busy)) {
    view.handle(at(0, { type: "host-started", host, play: "Stage" }));
    view.handle(at(0, { type: "waiting", host, reason: BUDGET_WAIT }));
  }
  await pass(200);
  const lines = terminal.text.trimEnd().split("\n");
  expect(lines.length).toBeLessThanOrEqual(height);
  expect(widest(terminal.text)).toBeLessThanOrEqual(width);
  expect(lines.at(-1)).toContain(`${busy} at work`);
  await view.close();
});

test("a host that failed or stopped names its step, and the play's line says so", async () => {
  const play = "Upgrade the workers";
  const { view, terminal } = await playing(play, ["w1", "w2", "w3"]);
  for (const [host, outcome] of [
    ["w1", "failed"],
    ["w2", "skipped"],
  ]) {
    view.handle(at(0, { type: "host-started", host, play, version: "1.33.4" }));
    view.handle(at(0, { type: "step-started", host, step: "drain", name: "Drain" }));
    view.handle(at(9, { type: "step-finished", host, step: "drain", name: "Drain", outcome, seconds: 9 }));
  }
  view.handle(at(9, { type: "waiting", host: "w1", reason: "the uncordon" }));
  await pass(200);
  expect(terminal.text).toMatch(/w1 .* Drain +\d+s\n +↳ waiting for the uncordon/);
  view.handle(at(9, { type: "host-finished", host: "w1", play, outcome: "failed", seconds: 9 }));
  view.handle(at(9, { type: "host-finished", host: "w2", play, outcome: "stopped", seconds: 9 }));
  await pass(200);
  expect(terminal.text).toMatch(/✖ w1 .* Drain: failed\n +■ w2 .* Drain: stopped\n +· w3 .* queued/);
  await view.close();
  expect(terminal.text).toBe("✖ Upgrade the workers  0 of 3 hosts · 9s\n");
});

test("steps and hosts that the plan lacks are shown too", async () => {
  const { view, terminal } = await playing("Before the run", ["localhost"]);
  const host = "localhost";
  view.handle(at(0, { type: "host-started", host, play: "Before the run" }));
  for (const name of ["First", "Second"]) {
    view.handle(at(0, { type: "step-started", host, step: "shell", name, hook: "kuberoll_before_run" }));
    await pass(200);
    expect(terminal.text).toMatch(new RegExp(`localhost +Hook: ${name}`));
    view.handle(at(0, { type: "step-finished", host, step: "shell", name, outcome: "changed", seconds: 0 }));
  }
  await view.close();
  expect(terminal.text).toBe("■ Before the run  0 of 1 host · 0s\n");
});

test("a wait for a host that has finished is shown", async () => {
  const { view, terminal } = await drainingOn("w2", 5);
  view.handle(at(700, { type: "waiting", host: "w1", reason: "a heartbeat" }));
  await pass(200);
  expect(terminal.text).toContain("w1: waiting for a heartbeat");
  await view.close();
});

test("no time left is claimed while a step has outrun its estimate", async () => {
  const { view, terminal } = await drainingOn("w2", 5);
  now = START + 9_000_000;
  view.handle(at(9000, { type: "waiting", host: "w2", reason: BUDGET_WAIT }));
  await pass(200);
  expect(terminal.text).toMatch(/2h 30m · time left unknown/);
  view.handle(at(9000, { type: "step-finished", host: "w2", step: "drain", name: "Drain", outcome: "ok", seconds: 1 }));
  view.handle(at(9000, { type: "step-started", host: "w2", step: "install_kubelet", name: "Install" }));
  await pass(200);
  expect(terminal.text).toMatch(/2h 30m · about 5m left/);
  await view.close();
});

test("nor while a node is put off", async () => {
  const { view, terminal } = await drainingOn("w2", 5);
  const about = { host: "w2", play: "Upgrade the workers", seconds: 9 };
  view.handle(at(700, { type: "host-finished", ...about, outcome: "failed", putOff: true }));
  await pass(200);
  expect(terminal.text).toContain("time left unknown");
  await view.close();
});

test("nor while the whole run waits, with no node at work", async () => {
  const { view, terminal } = await drainingOn("w2", 5);
  view.handle(at(700, { type: "host-finished", host: "w2", play: "Upgrade the workers", outcome: "done", seconds: 9 }));
  view.handle(at(700, { type: "waiting", reason: "room for another node" }));
  now = START + 760_000;
  await pass(200);
  expect(terminal.text).toContain("time left unknown");
  await view.close();
});

test("closing leaves plays and notices, the cursor, and no timer or signal handler", async () => {
  const handlers = () => ["SIGINT", "SIGTERM", "SIGHUP"].map((signal) => process.listenerCount(signal));
  const before = handlers();
  const { view, terminal, rest } = await drainingOn("w2", 5);
  expect(handlers()).toEqual(before);
  view.handle(at(700, { type: "notice", level: "warning", host: "w2", message: "link dropped" }));
  for (const event of rest) view.handle(event);
  await view.close();
  expect(terminal.text).toMatch(/! w2: link dropped\n✔ Upgrade the workers {2}5 hosts · 8m 45s\n$/);
  expect(terminal.text).not.toContain("queued");
  expect(terminal.raw.endsWith("\x1b[?25h")).toBe(true);
  expect(vi.getTimerCount()).toBe(0);
});

test("a question has the terminal to itself", async () => {
  const { view, terminal } = await drainingOn("w2", 5);
  await view.suspend(async () => {
    terminal.write("Go on? y\n");
    await pass(1000);
    expect(terminal.text).not.toContain("queued");
  });
  await pass(1000);
  expect(terminal.text).toMatch(/Go on\? y\n[\s\S]+queued/);
  await view.close();
});

test("a wait before the run begins is shown", async () => {
  const terminal = new Terminal();
  const view = new LiveView(terminal, STYLE).start(() => now);
  view.handle(at(0, { type: "waiting", reason: "the lock to expire" }));
  await pass(1000);
  expect(terminal.text).toContain("the lock to expire");
  await view.close();
});

test("follows the engine's own events, through hooks and two versions", async () => {
  const vars = { kuberoll_before_run: [{ shell: "true" }], kuberoll_before_drain: [{ name: "Tell", shell: "true" }] };
  const { events } = (await scenario({ vars }).upgrade("--to 1.34")).exits(0);
  const terminal = new Terminal();
  const view = new LiveView(terminal, STYLE).start(() => now);
  const upTo = events.findLastIndex((event) => isStep(event, "w2", "drain")) + 1;
  for (const event of events.slice(0, upTo)) view.handle(event);
  await pass(200);
  expect(terminal.text).toMatch(/✔ w1 +v1.34.\d+ +done.*\n.* w2 +v1.32.\d+ +Drain · cordoned/);
  for (const event of events.slice(upTo)) view.handle(event);
  await view.close();
  const plays = events.filter(({ type }) => type === "play-started");
  expect(terminal.text.match(/^[✔✖■]/gm)).toEqual(plays.map(() => "✔"));
});

test("a node that is put off reads so until its second try, which has a line of its own", async () => {
  const workloads = [{ name: "shop/db", replicas: 1, nodes: ["w1"], budget: { minAvailable: 1 } }];
  const { events } = await scenario({ workloads }).upgrade("--accept budget-never-met");
  const terminal = new Terminal();
  const view = new LiveView(terminal, STYLE).start(() => now);
  async function playUpTo(holds: (event) => boolean) {
    for (const event of events.splice(0, events.findIndex(holds) + 1)) view.handle(event);
    await pass(200);
  }
  await playUpTo((event) => isStep(event, "w2", "drain"));
  expect(terminal.text).toMatch(/■ w1 +v1.32.3 +put off · in service/);
  await playUpTo((event) => isStep(event, "w1", "drain"));
  expect(terminal.text).toMatch(
    /workers +1 of 2 hosts[\s\S]+workers: second try +0 of 1[\s\S]+w1 +v1.32.3 +Drain · cordoned/,
  );
  await view.close();
});
