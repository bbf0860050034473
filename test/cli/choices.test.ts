import { PassThrough } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { RunDisplay } from "../../src/cli/run-display.js";
import { Questions } from "../../src/cli/terminal.js";
import { at, START, samplePlan } from "./view/support/script.js";
import { HOSTILE, hasControlCodes, Terminal as Screen, widest } from "./view/support/terminal.js";

const CHOICES = ["Go on waiting", "Put it off", "Delete shop/web-abc"];
const OPEN = "still open";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval"] }));
afterEach(() => vi.useRealTimers());

async function pass(ms: number) {
  await setImmediate();
  vi.advanceTimersByTime(ms);
  await setImmediate();
}

function atTerminal(more = {}) {
  const state = { isRaw: false, holds: 0, interrupts: 0 };
  const setRawMode = (isRaw: boolean) => Object.assign(state, { isRaw });
  const stdin = Object.assign(new PassThrough(), { isTTY: true, setRawMode });
  const screen = Object.assign(new Screen(), { isTTY: true });
  const terminal = { stdin, stdout: screen, stderr: screen, env: { NO_COLOR: "1", TERM: "xterm" }, ...more };
  const questions = new Questions(terminal);
  questions.holdTime = () => {
    state.holds++;
    return () => state.holds--;
  };
  const display = new RunDisplay(terminal, false, { prepare() {}, append() {}, closeLog() {} }, questions);
  display.onInterrupt = () => state.interrupts++;
  function ask(question: string, choices = CHOICES) {
    const withdrawn = new AbortController();
    const asked = { answer: OPEN as unknown, withdraw: () => withdrawn.abort() };
    display.choices.choose(question, choices, withdrawn.signal).then((answer) => Object.assign(asked, { answer }));
    return asked;
  }
  function type(keys: string) {
    stdin.write(keys);
    return pass(0);
  }
  return { state, stdin, screen, questions, display, ask, type };
}

it("takes a number and Enter, but no key from before it appeared, no bare Enter and no other text", async () => {
  const { ask, type, state, screen } = atTerminal();
  await type("3\r3");
  const asked = ask("w1 is stuck");
  await type("3\r3");
  expect(screen.text).toBe("");
  await pass(1000);
  for (const keys of ["\r", "13\r", "4\r", "\x1b[3~\r", "3\x7f\r", "2"]) await type(keys);
  expect([asked.answer, state.isRaw]).toEqual([OPEN, true]);
  await type("\r");
  expect([asked.answer, state.isRaw, state.holds]).toEqual([1, false, 0]);
});

it("asks one at a time, and what was typed for a withdrawn one does not answer the next", async () => {
  const { ask, type, screen } = atTerminal();
  const [first, second, third] = ["w1", "w2", "w3"].map((host) => ask(`${host} is stuck`));
  await pass(1000);
  await type("3");
  second.withdraw();
  first.withdraw();
  await pass(1000);
  await type("\r");
  expect([first.answer, second.answer, third.answer]).toEqual([undefined, undefined, OPEN]);
  expect(screen.text.match(/w\d is stuck/g)).toEqual(["w1 is stuck", "w3 is stuck"]);
  await type("1\r");
  expect(third.answer).toBe(0);
});

it("gives way to a yes or no, and comes back", async () => {
  const { ask, type, questions } = atTerminal();
  const asked = ask("w1 is stuck");
  await pass(1000);
  await type("3");
  const confirmed = questions.confirm("Go on with w2?");
  await pass(1000);
  await type("y\r");
  expect(await confirmed).toBe(true);
  await pass(1000);
  await type("\r");
  expect(asked.answer).toBe(OPEN);
  await type("2\r");
  expect(asked.answer).toBe(1);
});

it("passes Ctrl-C on, and lets go of the keyboard and of a fake's time", async () => {
  const { ask, type, state, stdin } = atTerminal();
  const asked = ask("w1 is stuck");
  await pass(1000);
  await type("\x03");
  expect(state).toEqual({ isRaw: true, holds: 1, interrupts: 1 });
  await pass(30_000);
  expect(state.holds).toBe(0);
  stdin.end();
  await pass(0);
  expect([state.isRaw, state.holds, asked.answer]).toEqual([false, 0, OPEN]);
});

it("leaves the keyboard alone in a background job", async () => {
  const { ask, state, screen } = atTerminal({ isInForeground: () => false });
  ask("w1 is stuck");
  await pass(1000);
  expect([state.isRaw, state.holds, screen.text]).toEqual([false, 0, ""]);
});

it("stands below the live view, which goes on, and vanishes when it is withdrawn", async () => {
  const { ask, type, display, screen } = atTerminal();
  await display.goLive(() => START);
  const plan = samplePlan({ workers: 40 });
  display.handle(at(0, { type: "run-started", run: "r", plan }));
  const asked = ask(`w1 is stuck: ${HOSTILE} ${"and so on ".repeat(12)}`, [...CHOICES, `Delete ${HOSTILE}\nx`]);
  await pass(1000);
  display.handle(
    at(1, { type: "play-started", play: "Upgrade the workers", hosts: plan.nodes.map(({ host }) => host) }),
  );
  await type("2");
  await pass(200);
  expect(screen.text).toMatch(
    /▸ Upgrade the workers[\s\S]+\? w1 is stuck[\s\S]+ {2}1 {2}Go on waiting\n› 2 {2}Put it off[\s\S]+Enter: 2\n$/,
  );
  expect([screen.text.split("\n").length <= 24, widest(screen.text) < 80, hasControlCodes(screen.text)]).toEqual([
    true,
    true,
    false,
  ]);
  expect(screen.raw).not.toContain("\x07");
  asked.withdraw();
  expect(screen.text).not.toMatch(/stuck|Enter/);
  await display.close();
});
