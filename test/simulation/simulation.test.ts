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

it("has a checker that imports no code from src", () => {
  for (const file of ["checker.ts", "ground.ts", "outcome.ts", "scenario.ts"])
    expect(readFileSync(join(ROOT, "test/simulation", file), "utf8")).not.toMatch(/^import (?!type ).*\/src\//m);
});

it.each(MUTANTS)("can still make the mutant in which $fault", ({ edits }) => {
  for (const edit of edits) {
    const source = readFileSync(join(ROOT, edit[0]), "utf8");
    expect(applyEdit(source, edit)).not.toBe(source);
  }
});
