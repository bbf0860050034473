import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { describe, expect, it, onTestFinished } from "vitest";
import { StateFile } from "../../src/drivers/fake/state-file.js";
import { Command, cordonedIn, expectUpgraded, marksIn, NEW, OLD } from "../support/scenario.js";

const fixture = (name: string) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
const ALL = ["kubeadm", "kubelet", "kubectl"];
const HOLDS = { cp1: ALL, cp2: ALL, cp3: ALL, w1: ALL, w2: ["kubelet"] };
const HOOKS = ["w1", "w2"].flatMap((host) => ["first", "slow", "last"].map((word) => `${host} ${word}`));

/** The command line, on the built-in fake backend and a copy of a stored cluster. */
function stored(name: string) {
  const home = mkdtempSync(join(tmpdir(), "kuberoll-released-"));
  onTestFinished(() => rmSync(home, { recursive: true, force: true }));
  const unpack = (file: string) => {
    writeFileSync(join(home, file), gunzipSync(readFileSync(fixture(`${file}.gz`))));
    return join(home, file);
  };
  const state = unpack(`${name}.json`);
  const where = ["--json", "-i", fixture("hosts.yml"), "-e", `fake_state=${state}`];
  const truth = () => new StateFile(state).load().truth;
  const holds = () =>
    Object.fromEntries(
      truth()
        .hosts()
        .map(({ name, held }) => [name, held]),
    );
  return {
    unpack,
    truth,
    holds,
    run: (...args: string[]) => new Command(undefined, home, [...args, ...where], { backends: [] }).done,
    hooks: () => truth().shellRuns.map(({ host, script }) => `${host} ${/first|slow|last/.exec(script)}`),
  };
}

describe.each([
  ["drain", "w1", "drain"],
  ["drain-installing", "w1", "drain"],
  ["drain-installed", "w1", "drain"],
  ["kubeadm", "cp1", "kubeadm_upgrade"],
  ["hook", "w1", "shell"],
])("a run killed in %s", (kill, host, step) => {
  it("is shown, and resumed to its end", async () => {
    const { run, truth, holds, hooks } = stored(`killed-in-${kill}`);
    expect((await run("status")).json).toMatchObject({
      lock: { holder: "operator@fake-admin" },
      run: { path: [NEW], inProgress: [{ host, step }] },
    });
    const { events } = (await run("upgrade", "--to", NEW, "--yes")).exits(0);
    expect(events.find(({ type }) => type === "run-started").plan.resumes).toBeDefined();
    // A second kubeadm beside the one that was left running would be among the harms.
    expectUpgraded(truth());
    expect([holds(), hooks()]).toEqual([HOLDS, HOOKS]);
    const status = (await run("status")).exits(0).json;
    expect([status.lock, status.run]).toEqual([undefined, undefined]);
  });

  it("is given up, after which a new run upgrades the rest", async () => {
    const { run, truth, holds } = stored(`killed-in-${kill}`);
    expect((await run("abort", "--yes")).exits(0).json).toMatchObject({
      aborted: `kuberoll upgrade --to ${NEW}`,
      uncordoned: step === "drain" ? ["w1"] : [],
    });
    const left = truth();
    expect([cordonedIn(left), marksIn(left), left.harms, holds()]).toEqual([[], [], [], HOLDS]);
    expect(left.host("w1")).toMatchObject({ kubelet: OLD, installed: { kubelet: OLD } });
    expect(left.hosts().filter(({ isKubeadmRunning }) => isKubeadmRunning)).toEqual([]);

    const { events } = (await run("upgrade", "--to", NEW, "--yes")).exits(0);
    expect(events.find(({ type }) => type === "run-started").plan.resumes).toBeUndefined();
    expectUpgraded(truth());
    expect(holds()).toEqual(HOLDS);
  });
});

it.each([
  [["upgrade", "--to", NEW, "--yes"], "done"],
  [["abort", "--yes"], "given-up"],
])("has a run that kept no history in the history, before and after %j", async (command, outcome) => {
  const { run } = stored("killed-in-drain");
  const { runs } = (await run("history")).exits(0).json;
  const first = { operator: "operator", command: `kuberoll upgrade --to ${NEW}` };
  // Its lock has yet to expire.
  expect(runs).toMatchObject([{ path: [NEW], outcome: "running", unfinished: true, attempts: [first] }]);
  expect(runs[0].attempts[0].backups.map(({ kind }) => kind)).toContain("etcd");
  (await run(...command)).exits(0);
  expect((await run("history")).json.runs).toMatchObject([
    { run: runs[0].run, outcome, attempts: [{ ...runs[0].attempts[0], outcome: "unrecorded" }, { outcome }] },
  ]);
});

it("rehearses a saved plan, and runs it", async () => {
  const { run, unpack, truth, holds, hooks } = stored("planned");
  const plan = unpack("plan.json");
  expect((await run("rehearse", "--plan", plan)).exits(0).events.at(-1)).toMatchObject({ outcome: "done" });
  (await run("upgrade", "--plan", plan, "--yes")).exits(0);
  expectUpgraded(truth());
  expect([holds(), hooks()]).toEqual([HOLDS, HOOKS]);
});
