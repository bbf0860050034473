import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { applyEdit, ROOT, runBundled } from "./bundle.js";
import { MUTANTS } from "./mutants.js";
import { smallCluster, withFaults } from "./sweep.js";

it("breaks no rule in 200 random clusters with random faults", { timeout: 600_000 }, async () => {
  const { stdout, stderr } = await runBundled(["--seeds", "200"], "pipe");
  expect(stdout + stderr).toMatch(/^200 seeds, \d+ commands, 0 violations/m);
});

it("does not start kubeadm on a control plane once another has died while it was out of reach", async () => {
  const { violation, struck } = await withFaults(smallCluster(3), [
    { kind: "cut", moment: "kubeadm-upgrade", lastsMs: 20_000 },
    { kind: "crash", moment: "kubeadm-upgrade", host: "cp3", lastsMs: 3000, delayMs: 12_000 },
  ]);
  expect([violation, struck]).toEqual([undefined, ["cut", "crash"]]);
});

it("does not take a journal that it failed to read for no journal", async () => {
  const { violation, struck } = await withFaults(smallCluster(1), [
    { kind: "crash", moment: "install", delayMs: 1000, lastsMs: 5000 },
    { kind: "kill", moment: "install", delayMs: 1000 },
    { kind: "drop", moment: "readJournal", nth: 2 },
    { kind: "drop", moment: "readJournal", nth: 3 },
  ]);
  expect([violation, struck]).toEqual([undefined, ["crash", "kill", "drop", "drop"]]);
});

it("runs kubeadm again on a control plane that went back to flags which the new kubelet refuses", async () => {
  const scenario = { ...smallCluster(1), to: "1.35.2" };
  scenario.world.version = "1.34.3";
  const { violation, commands } = await withFaults(scenario, [{ kind: "broken-kubelet", moment: "kubeadm-upgrade" }]);
  expect([violation, commands]).toEqual([undefined, 3]);
});

it("scales a guarded single up again while its last extra replica is still stopping", async () => {
  const scenario = smallCluster(1);
  scenario.world.workloads = [
    { name: "shop/single", budget: { minAvailable: 1 }, nodes: ["w1"], startSeconds: 3, stopSeconds: 30 },
  ];
  const { violation, commands } = await withFaults(scenario, []);
  expect([violation, commands]).toEqual([undefined, 2]);
});

it.each([42_500, 43_000, 43_500, 43_900])(
  "finishes a reboot when the host restarts once more after %i ms",
  async (delayMs) => {
    const scenario = { ...smallCluster(1), playbook: "reboot" as const, to: undefined };
    const { violation, commands } = await withFaults(scenario, [
      { kind: "crash", moment: "reboot", nth: 2, delayMs, lastsMs: 20_000 },
    ]);
    expect([violation, commands]).toEqual([undefined, 1]);
  },
);

it("runs a hook again that a restart cut short while no run was there to see it", async () => {
  const { violation, commands } = await withFaults(smallCluster(1), [
    { kind: "crash", moment: "shell", delayMs: 500, lastsMs: 5000 },
    { kind: "kill", moment: "shell", delayMs: 400 },
  ]);
  expect([violation, commands]).toEqual([undefined, 3]);
});

it("does not send an eviction that an outage held up before the controllers are back", async () => {
  const { violation, struck } = await withFaults(smallCluster(1), [
    { kind: "crash", moment: "eviction", lastsMs: 20_000 },
  ]);
  expect([violation, struck]).toEqual([undefined, ["crash"]]);
});

it("has a checker that imports no code from src", () => {
  for (const file of ["checker.ts", "pod-checker.ts", "drain-scenario.ts", "ground.ts", "outcome.ts", "scenario.ts"])
    expect(readFileSync(join(ROOT, "test/simulation", file), "utf8")).not.toMatch(/^import (?!type ).*\/src\//m);
});

it.each(MUTANTS)("can still make the mutant in which $fault", ({ edits }) => {
  for (const edit of edits) {
    const source = readFileSync(join(ROOT, edit[0]), "utf8");
    expect(applyEdit(source, edit)).not.toBe(source);
  }
});
