import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { atStep, KILLED } from "../../support/scenario.js";
import { apiFlags, kubelet, setUp } from "./support.js";

const SETTINGS = [apiFlags({ v: "2", "oidc-client-secret": "hunter2" }), kubelet({ kubeReserved: { cpu: "500m" } })];

async function withSavedPlan() {
  const it = setUp();
  const path = join(it.directory, "plan.json");
  (await it.dryRun(SETTINGS, `--out ${path}`)).exits(0);
  return { ...it, path };
}

it("runs a saved plan, resumes it, and then has nothing to do", async () => {
  const it = await withSavedPlan();
  expect(readFileSync(it.path, "utf8")).not.toMatch(/hunter2|kubeReserved:/);
  const kill = atStep("w1", "reconfigure_kubelet", (command) => command.kill());
  (await it.reconfigure(SETTINGS, `--plan ${it.path}`, kill)).exits(KILLED);
  (await it.reconfigure(SETTINGS, `--plan ${it.path}`)).exits(0);
  expect(it.stored("kubelet-config")?.kubeReserved).toEqual({ cpu: "500m" });
  expect((await it.reconfigure(SETTINGS, `--plan ${it.path}`)).exits(0).summary).toBeUndefined();
});

it("refuses a saved plan for another file, or another command", async () => {
  const { reconfigure, run, path, writes } = await withSavedPlan();
  const other = [SETTINGS[0], kubelet({ kubeReserved: { cpu: "5" } })];
  expect((await reconfigure(other, `--plan ${path}`)).exits(3).text).toContain("not the one that was reviewed");
  expect((await run(`upgrade --yes --plan ${path}`)).exits(2).text).toContain("kuberoll run reconfigure --plan");
  expect((await reconfigure(SETTINGS, `--out ${path}`)).exits(2).text).toContain("Add --dry-run");
  expect((await run(`run reboot --dry-run --out ${path}`)).exits(2).text).toContain("can be saved");
  expect((await run("rehearse reboot")).exits(2).text).toContain("can be rehearsed");
  expect(writes()).toEqual([]);
});

it("does not save a plan over the file with the settings", async () => {
  const { run, write, world } = setUp();
  const src = write("settings.yaml", kubelet({ maxPods: 150 }));
  const text = readFileSync(src, "utf8");
  world.writeAdminFile(src, text);
  (await run(`run reconfigure -e src=${src} --dry-run --out ${src}`)).exits(2);
  expect(readFileSync(src, "utf8")).toBe(text);
});

it("rehearses the drains, from the cluster or from a saved plan", async () => {
  const { run, path, writes } = await withSavedPlan();
  for (const source of ["reconfigure -e src=/settings.yaml", `--plan ${path}`]) {
    const { events } = (await run(`rehearse --json ${source}`)).exits(0);
    const started = events.flatMap(({ type, host, step }) => (type === "step-started" && host === "w1" ? step : []));
    expect(started).toEqual(["cordon", "drain", "reconfigure_kubelet", "uncordon", "wait_for_workloads"]);
    expect(events.at(-1).availability).toContainEqual(expect.objectContaining({ workload: "shop/web", lowest: 1 }));
  }
  expect(writes()).toEqual([]);
});
