import { expect, test } from "vitest";
import { formatError } from "../../../src/cli/view/error.js";
import { renderReport } from "../../../src/cli/view/report.js";
import { formatSummary } from "../../../src/cli/view/summary.js";
import { InputError } from "../../../src/util/errors.js";
import { samplePlan, sampleRun, summaryOf } from "./support/script.js";
import { HOSTILE, hasControlCodes, STYLE } from "./support/terminal.js";

test("an error is what, why and the next move", () => {
  const error = new InputError("hosts.ini:3: no such group", {
    details: ["It is used as a child."],
    fix: "Define it.",
  });
  expect(formatError(error, STYLE)).toBe("✖ hosts.ini:3: no such group\n  It is used as a child.\n  Define it.\n");
});

test("an unexpected error has no stack trace and no control codes", () => {
  const text = formatError(new TypeError(`boom ${HOSTILE}`), STYLE);
  expect(text).toContain("boom");
  expect(text).not.toContain("summary.test");
  expect(hasControlCodes(text)).toBe(false);
});

test("a success lists nodes, those left behind and backups", () => {
  const summary = { ...summaryOf(sampleRun(samplePlan())), leftBehind: [{ host: "w9", reason: "outside --limit" }] };
  const text = formatSummary(summary, STYLE);
  expect(text).toMatch(/^✔ Done in 17m 15s · 8 nodes upgraded · 8 pods moved/);
  expect(text).toMatch(/w5 +worker +v1.32.3 → v1.33.4 +Ready/);
  expect(text).toContain("w9: outside --limit");
  expect(text).toMatch(/\/backups\/r-1\/\n +etcd.db +5.2 MiB, of cp1/);
});

test("a failure ends with its cause, evidence, state and next move", () => {
  const text = formatSummary(summaryOf(sampleRun(samplePlan(), "w2")), STYLE);
  expect(text).toMatch(
    /✖ w2: drain gave up[\s\S]+needs 3[\s\S]+│ 429[\s\S]+uncordoned again[\s\S]+same command again.\n$/,
  );
});

test("among 1,000 nodes the odd one keeps its own line", () => {
  const summary = summaryOf(sampleRun(samplePlan({ workers: 997 })));
  summary.nodes = summary.nodes.map((node) =>
    node.host === "w500" ? { ...node, ready: false, cordoned: true } : node,
  );
  const text = formatSummary(summary, STYLE);
  expect(text).toContain("w1 +995 more");
  expect(text).toMatch(/w500 .* NotReady, cordoned/);
});

test("a node that went back is not counted as upgraded, here or in the report", () => {
  const events = sampleRun(samplePlan({ controlPlanes: 1, workers: 1 }));
  Object.assign(summaryOf(events).nodes[1], { before: "1.33.4", after: "1.32.3" });
  expect(formatSummary(summaryOf(events), STYLE)).toContain("· 1 node upgraded · 1 node rolled back ·");
  expect(renderReport(events)).toMatch(/Nodes upgraded<.dt><dd>1 of 2.*Nodes rolled back<.dt><dd>1 of 2/);
});
