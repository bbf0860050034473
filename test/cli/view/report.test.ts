import { expect, test } from "vitest";
import { renderReport } from "../../../src/cli/view/report.js";
import { at, finding, samplePlan, sampleRun } from "./support/script.js";
import { HOSTILE, hasControlCodes } from "./support/terminal.js";

test("has a bar for every step, versions, pods, accepted findings and backups, and loads nothing", () => {
  const plan = samplePlan();
  plan.findings = [finding({ severity: "warning", accepted: true, ifAccepted: "The drain may time out." })];
  const page = renderReport(sampleRun(plan));
  expect(page.match(/<i class=/g)).toHaveLength(plan.steps.length);
  for (const text of ["v1.32.3 → v1.33.4", "Deployment shop/web", "The drain may time out.", "/backups/r-1/etcd.db"]) {
    expect(page).toContain(text);
  }
  expect(page).not.toMatch(/<script|<link|src=|href=|url\(/);
});

test("a failure comes before the timeline, and its bar is placed by its times", () => {
  const page = renderReport(sampleRun(samplePlan(), "w2"));
  expect(page).toMatch(/drain gave up after 5m[\s\S]+429 Too Many Requests[\s\S]+<h2>Timeline/);
  expect(page).toContain('<i class="failed" style="left:69.36%;width:30.64%"');
});

test("a run that never finished says so", () => {
  expect(renderReport(sampleRun(samplePlan()).slice(0, 4))).toMatch(
    /badge warn">Unfinished[\s\S]+<i class="unfinished"/,
  );
  expect(renderReport([])).toContain("Unfinished");
});

test("a rehearsal says that it is one, and puts the worst workload first", () => {
  const availability = [
    { workload: "shop/fine", replicas: 3, lowest: 2 },
    { workload: "shop/lone", replicas: 1, lowest: 0 },
  ];
  const page = renderReport(sampleRun(samplePlan()), { rehearsal: { availability } });
  expect(page).toMatch(/Rehearsal: [\s\S]+shop\/lone.*Goes down[\s\S]+shop\/fine/);
});

test("outside text stays text, in elements and attributes", () => {
  const page = renderReport([
    at(0, { type: "run-started", run: HOSTILE, plan: { ...samplePlan(), playbook: HOSTILE } }),
    at(1, { type: "step-started", host: HOSTILE, step: HOSTILE, name: `" onclick="${HOSTILE}` }),
    at(2, { type: "notice", level: "warning", message: HOSTILE }),
  ]);
  expect(page).toContain("&lt;script&gt;");
  expect(page).not.toMatch(/<script|" onclick/);
  expect(hasControlCodes(page)).toBe(false);
});
