import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { cluster, stepsOf } from "../app/rehearse/support.js";
import { isLinux, sandbox } from "../drivers/linux/support.js";
import { NEW, OLD, scenario } from "../support/scenario.js";

// What the first release left behind when it was killed while w1 settled. Later releases must go on from there,
// so these fixtures are never regenerated.
const fixture = (name: string) => readFileSync(new URL(`fixtures/format-1-${name}`, import.meta.url), "utf8");
const JOURNAL = fixture("journal.jsonl").trimEnd().split("\n");
const LOCK = JSON.parse(fixture("lock").replace(/^[^{]*/, ""));
const HOOKS = { kuberoll_before_drain: [{ shell: "echo before" }], kuberoll_after_uncordon: [{ shell: "echo after" }] };

async function leftBehind({ journal = JOURNAL, w2 = OLD } = {}) {
  const s = scenario({ version: NEW, of: { w2: { version: w2 } }, groups: { storage: { hosts: "w1", vars: HOOKS } } });
  for (const [name, marks] of Object.entries(JSON.parse(fixture("nodes.json"))))
    s.patch(`/api/v1/nodes/${name}`, marks);
  const session = s.world.open();
  await session.host({ name: "cp1" }).claimLock(LOCK);
  await session.host({ name: "cp1" }).writeJournal(LOCK.epoch, journal, "replace");
  await session.close();
  return s;
}

it("shows and resumes the run, with the hook that was left and no other", async () => {
  const s = await leftBehind();
  expect((await s.run("status --json")).json).toMatchObject({
    lock: { holder: "operator@fake-admin" },
    run: { path: [NEW], inProgress: [{ host: "w1", step: "settle" }] },
  });
  (await s.upgrade()).exits(0);
  s.expectUpgraded();
  expect(s.truth.shellRuns.map(({ script }) => script)).toEqual([expect.stringContaining("echo after")]);
});

it("gives the run up", async () => {
  const s = await leftBehind();
  expect((await s.run("abort --yes --json")).exits(0).json.uncordoned).toEqual(["w1"]);
  expect([s.cordoned(), s.marks()]).toEqual([[], []]);
});

it.each([OLD, NEW])("takes the marks off the Nodes when the journal is lost (w2 at %s)", async (w2) => {
  const s = await leftBehind({ journal: [], w2 });
  (await s.upgrade()).exits(0);
  s.expectUpgraded();
});

it("refuses a journal of a later format", async () => {
  const s = await leftBehind({ journal: JOURNAL.map((line) => line.replace('"format":1', '"format":2')) });
  expect((await s.upgrade()).exits(3).text).toContain("from a newer kuberoll");
});

it.runIf(isLinux)("reads the lock file", async () => {
  const { host } = sandbox({ "/var/lib/kuberoll/lock": fixture("lock") });
  expect(await host.readLock()).toMatchObject({ record: LOCK, released: false });
});

it("rehearses a saved plan with no connection, and runs it", async () => {
  const plan = fileURLToPath(new URL("fixtures/format-1-plan.json", import.meta.url));
  const { world, bare, run } = cluster({}, { kuberoll_before_drain: [{ name: "Tell", shell: "echo hello" }] });
  const rehearsed = await bare("rehearse", "--plan", plan, "--json");
  expect([rehearsed.code, world.sessions.length]).toEqual([0, 0]);
  const real = await run("upgrade", "--plan", plan, "--json", "--yes");
  expect(real.code, real.stderr).toBe(0);
  expect(stepsOf(rehearsed)).toEqual(stepsOf(real));
});

it("reads a history, and adds to it", async () => {
  const s = scenario();
  const session = s.world.open();
  await session.host({ name: "cp1" }).writeHistory(0, fixture("history.jsonl").trimEnd().split("\n"), "replace");
  await session.close();
  const { runs } = (await s.run("history --json")).exits(0).json;
  expect(runs).toMatchObject([
    { from: OLD, path: [NEW], replacedBy: runs[2].run, attempts: [{ outcome: "paused", reason: "CHG-1" }] },
    { playbook: "backup", outcome: "done" },
    { goesBack: true, path: [OLD], outcome: "done", attempts: [{ accepted: ["minor-downgrade:cluster"] }] },
    { playbook: "reboot", attempts: [{ outcome: "paused" }, { outcome: "given-up", reason: "Window closed" }] },
  ]);
  (await s.upgrade()).exits(0);
  expect((await s.run("history --json")).json.runs).toEqual([...runs, expect.objectContaining({ outcome: "done" })]);
});
