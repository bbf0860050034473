import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Writable } from "node:stream";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { RunFiles } from "../../../src/cli/run-files.js";
import { JsonView } from "../../../src/cli/view/outlet.js";
import { PlainView } from "../../../src/cli/view/plain.js";
import { InputError } from "../../../src/util/errors.js";
import { at, samplePlan, sampleRun } from "./support/script.js";
import { HOSTILE, hasControlCodes, STYLE, Terminal } from "./support/terminal.js";

afterEach(() => vi.useRealTimers());

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "kuberoll-view-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

test("plain lines have a time and a host, and leave out commands' output", async () => {
  const out = new Terminal();
  const view = new PlainView(out, STYLE);
  for (const event of sampleRun(samplePlan(), "w2")) view.handle(event);
  await view.close();
  expect(out.raw).toMatch(/^14:\d\d:\d\dZ {2}w2 {5}Drain: failed, 5m$/m);
  expect(out.raw).toContain("PodDisruptionBudget shop/db");
  expect(out.raw).not.toContain("preflight");
  expect(hasControlCodes(out.raw)).toBe(false);
});

test("repeated waits do not flood, yet the reason that a run is stuck on is printed", () => {
  vi.useFakeTimers();
  const out = new Terminal();
  const view = new PlainView(out, STYLE);
  for (let second = 0; second < 50; second++)
    view.handle(at(second, { type: "waiting", host: "w1", reason: `${second}` }));
  view.handle(at(50, { type: "waiting", host: "w1", reason: "stuck" }));
  vi.advanceTimersByTime(60_000);
  expect(out.raw.match(/\w+$/gm)).toEqual(["0", "15", "30", "45", "stuck"]);
});

test("lines wait while a question is asked", async () => {
  const out = new Terminal();
  const view = new PlainView(out, STYLE);
  const during = await view.suspend(async () => {
    view.handle(at(0, { type: "notice", level: "info", message: "meanwhile" }));
    return out.raw;
  });
  expect(during).toBe("");
  expect(out.raw).toContain("meanwhile");
});

test("JSON lines give the events back exactly, with no raw control codes", () => {
  const out = new Terminal();
  const view = new JsonView(out);
  const events = [at(0, { type: "output", host: "w1", line: HOSTILE }), ...sampleRun(samplePlan())];
  for (const event of events) view.handle(event);
  expect(
    out.raw
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toEqual(events);
  expect(hasControlCodes(out.raw)).toBe(false);
});

test("a reader that leaves does not end the run", async () => {
  const view = new JsonView(new Writable({ write: (_chunk, _encoding, done) => done(new Error("EPIPE")) }));
  for (const event of sampleRun(samplePlan())) view.handle(event);
  await expect(view.close()).resolves.toBeUndefined();
});

test("the log is private, and whole before it is closed", () => {
  const files = new RunFiles("upgrade", { outputDir: join(scratch(), "runs") }, {});
  const path = files.log;
  files.prepare({ withLog: true });
  for (const event of [
    at(0, { type: "output", host: "w1", line: `${HOSTILE}\nforged` }),
    ...sampleRun(samplePlan(), "w2"),
  ])
    files.append(event, expect.fail);
  const text = readFileSync(path, "utf8");
  files.closeLog();
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(text).toMatch(/Pods that will move[\s\S]+Z \[cp1\] +│ \[upgrade\] Running[\s\S]+429 Too Many/);
  expect(text).not.toMatch(/^forged/m);
  expect(hasControlCodes(text)).toBe(false);
});

test("a log that cannot be opened is refused at once", () => {
  const file = join(scratch(), "file");
  writeFileSync(file, "");
  expect(() => new RunFiles("upgrade", { outputDir: file }, {}).prepare({ withLog: true })).toThrow(InputError);
});
