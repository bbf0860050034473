import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Board } from "../../../src/cli/view/board.js";
import { boardFrame } from "../../../src/cli/view/board-frame.js";
import { paint } from "../../../src/cli/view/line.js";
import { liveView } from "../../../src/cli/view/live.js";
import { RunTime } from "../../../src/cli/view/run-time.js";
import { at, BUDGET_WAIT, START, samplePlan, sampleRun } from "./support/script.js";
import { STYLE, Terminal, widest } from "./support/terminal.js";

beforeEach(() => vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "performance"] }));
afterEach(() => vi.useRealTimers());

async function drainingOn(host: string, workers: number, terminal = new Terminal()) {
  const events = sampleRun(samplePlan({ workers }));
  const upTo = events.findIndex((event) => event.type === "waiting" && event.host === host) + 1;
  const view = await liveView(terminal, STYLE);
  for (const event of events.slice(0, upTo)) view.handle(event);
  vi.advanceTimersByTime(5000);
  return { view, terminal, rest: events.slice(upTo) };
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
])("a frame fits %i by %i with %i nodes waiting", (width, height, busy) => {
  const board = new Board();
  board.apply(at(0, { type: "run-started", run: "r", plan: samplePlan({ workers: 300 }) }), START);
  for (let count = 1; count <= busy; count++) {
    board.apply(at(0, { type: "host-started", host: `w${count}`, play: "Stage" }), START);
    board.apply(at(0, { type: "waiting", host: `w${count}`, reason: BUDGET_WAIT }), START);
  }
  const lines = boardFrame(board, { width, height, now: START, spinner: "-" }).map((line) => paint(line, false));
  expect(lines.length).toBeLessThanOrEqual(height);
  expect(widest(lines.filter((line) => / w\d/.test(line)).join("\n"))).toBeLessThanOrEqual(width);
  expect(lines.at(-1)).toContain(`${busy} at work`);
});

test("a stuck node does not use up the time left", async () => {
  const { view, terminal } = await drainingOn("w2", 5);
  view.handle(at(9000, { type: "waiting", host: "w2", reason: BUDGET_WAIT }));
  vi.advanceTimersByTime(200);
  expect(terminal.text).toMatch(/2h 30m · about 5m left/);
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
    vi.advanceTimersByTime(1000);
    expect(terminal.text).not.toContain("queued");
  });
  vi.advanceTimersByTime(1000);
  expect(terminal.text).toMatch(/Go on\? y\n[\s\S]+queued/);
  await view.close();
});

test("a wait before the run begins is shown", async () => {
  const terminal = new Terminal();
  const view = await liveView(terminal, STYLE);
  view.handle(at(0, { type: "waiting", reason: "the lock to expire" }));
  vi.advanceTimersByTime(1000);
  expect(terminal.text).toContain("the lock to expire");
  await view.close();
});

test("time between events goes at the run's pace, whatever one leap does", () => {
  let real = 0;
  const time = new RunTime(() => real);
  for (const run of [0, 30_000, 60_000, 9_000_000]) {
    time.observe(run);
    real += 1000;
  }
  expect(time.now()).toBe(9_030_000);
});
