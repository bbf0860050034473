import { expect, test } from "vitest";
import { formatPlan } from "../../../src/cli/view/plan.js";
import { formatRecap } from "../../../src/cli/view/plan-recap.js";
import { renderReport } from "../../../src/cli/view/report.js";
import { finding, samplePlan, sampleRun } from "./support/script.js";
import { HOSTILE, hasControlCodes, STYLE, widest } from "./support/terminal.js";

test("shows versions, order, pods, outages and the estimate within 80 columns", () => {
  const text = formatPlan(samplePlan(), STYLE);
  expect(text).toMatch(/cp1, cp2 and cp3 {2}control planes\n +kubelet +v1.32.3 → v1.33.4/);
  expect(text).toMatch(/etcd +v3.5.16 → kubeadm's choice/);
  expect(text).toMatch(/5\. Upgrade the workers {2}w1, w2, w3, w4 and w5\n +Install kubeadm/);
  expect(text).toContain("w1  shop/web-3 and shop/db-3");
  expect(text).toContain("shop/admin has one replica");
  expect(text).toMatch(/8 of 8 nodes change · at most 1 out at a time · about 17m\n$/);
  expect(widest(text)).toBeLessThanOrEqual(80);
});

test("an empty plan has nothing to do, unless it is blocked", () => {
  const empty = {
    ...samplePlan(),
    steps: [],
    leftBehind: [{ host: "w5", version: "1.32.3", reason: "outside --limit" }],
  };
  expect(formatPlan(empty, STYLE)).toMatch(/w5, at v1.32.3: outside --limit\n\n✔ Nothing to do/);
  expect(formatPlan({ ...empty, findings: [finding()] }, STYLE)).not.toContain("Nothing to do");
});

test("marks hooks and conditions, on their own hosts alone, and shows diffs", () => {
  const step = { play: "Patch", step: "drain", name: "Drain" };
  const steps = [
    { ...step, host: "w1", name: "Wait for Ceph", hook: "kuberoll_before_drain", when: "ceph", diff: "-old\n+new\n" },
    { ...step, host: "w1" },
    { ...step, host: "w2" },
  ];
  const text = formatPlan({ ...samplePlan(), steps }, STYLE);
  expect(text).toMatch(
    /w1\n +Wait for Ceph +hook kuberoll_before_drain only if ceph\n +│ -old\n +│ \+new\n +Drain\n +w2\n +Drain\n/,
  );
});

test("a later version's plays refer back only where they are the same", () => {
  const plan = samplePlan({ path: ["1.33.4", "1.34.3"] });
  plan.steps = plan.steps.filter(({ host, version }) => host !== "w1" || version === "1.34.3");
  const text = formatPlan(plan, STYLE);
  expect(text).toContain("8. Upgrade the control plane  as in 3");
  expect(text).toContain("10. Upgrade the workers  w1, w2, w3, w4 and w5");
});

test("says where a resumed run had stopped", () => {
  const resumes = {
    startedAt: "2026-03-01T10:00:00Z",
    startedBy: "ana@ops",
    stoppedAt: [{ host: "w2", step: "drain" }],
  };
  expect(formatPlan({ ...samplePlan(), resumes }, STYLE)).toMatch(/ana@ops began at 2026-03-01[\s\S]+drain on w2/);
});

test("blockers come last, with a waiver that is safe to paste only where one exists", () => {
  const findings = [
    finding({ id: "waivable", subject: "a $(b)", ifAccepted: "It is evicted." }),
    finding({ id: "firm" }),
    finding({ id: "mild", severity: "warning" }),
  ];
  const text = formatPlan({ ...samplePlan(), findings }, STYLE);
  expect(text.indexOf("[mild]")).toBeLessThan(text.indexOf("[waivable]"));
  expect(text.match(/--accept.*\n.*/g)).toEqual(["--accept 'waivable:a $(b)'\n    Then It is evicted."]);
});

test("5,000 nodes and their findings fold, and no kind of blocker is dropped", () => {
  const plan = samplePlan({ workers: 4997 });
  plan.findings = plan.nodes.map(({ host }, at) => finding({ subject: host, message: `${at} MiB`, ifAccepted: "So." }));
  plan.findings.push(finding({ id: "rare", subject: "w77" }));
  const text = formatPlan(plan, STYLE);
  expect(text.split("\n").length).toBeLessThan(100);
  expect(text).toContain("w77  [rare]");
  expect(text).toContain("For all 5000: --accept budget-blocks-drain");
  const some = { ...plan, steps: [], findings: plan.findings.slice(0, 50) };
  expect(formatPlan(some, STYLE, { verbose: true })).toContain("--accept budget-blocks-drain:w47");
});

test("outside text cannot drive the terminal", () => {
  const plan = samplePlan();
  plan.steps.push({ host: HOSTILE, step: "shell", name: HOSTILE, play: HOSTILE, diff: HOSTILE, when: HOSTILE });
  plan.findings = [finding({ subject: HOSTILE, fix: HOSTILE, ifAccepted: HOSTILE })];
  expect(hasControlCodes(formatPlan(plan, STYLE))).toBe(false);
});

const move = (workload: string, downtime?: string) => ({
  workload,
  kind: "Deployment",
  ready: 3,
  podsMoved: 4,
  fewestReady: downtime ? 0 : 2,
  downtime,
});

test("says what each workload goes through, in the report too", () => {
  const plan = { ...samplePlan(), workloads: [move("shop/cart", "until its replacement is ready"), move("shop/web")] };
  const text = formatPlan(plan, STYLE);
  expect(text).toMatch(
    /2, 1 with downtime\n.*FEWEST READY\n +shop.cart +Deployment +4 +0 of 3\n +shop.web +Deployment +4 +2 of 3\n/,
  );
  expect(text).toContain("Down shop/cart: until its replacement is ready");
  expect(renderReport(sampleRun(plan))).toMatch(/shop.cart.*0 of 3.*until its replacement is ready/);
});

test("thousands of workloads fold, but none that has downtime", () => {
  const workloads = Array.from({ length: 3000 }, (_, at) => move(`team/app-${at}x`, at % 100 ? undefined : "briefly"));
  const text = formatPlan({ ...samplePlan(), workloads }, STYLE);
  expect(text.split("\n").length).toBeLessThan(100);
  expect(widest(text)).toBeLessThanOrEqual(80);
  expect(workloads.filter(({ workload, downtime }) => downtime && !text.includes(workload))).toEqual([]);
  expect(formatPlan({ ...samplePlan(), workloads }, STYLE, { verbose: true }).match(/Deployment/g)).toHaveLength(3000);
});

test("what each drain rule matches is never folded", () => {
  const findings = [1, 2, 3, 4, 5, 6].map((rule) =>
    finding({
      id: "drain-rule",
      severity: "info",
      subject: `rule ${rule}`,
      message: `rule ${rule} matches a pod.`,
      fix: "",
    }),
  );
  const text = formatPlan({ ...samplePlan(), findings }, STYLE);
  for (const { message } of findings) expect(text).toContain(message);
});

test("--accept is not offered as another fix, and always comes with what then happens", () => {
  const findings = [finding({ id: "budget-never-met", ifAccepted: "The drain waits, and times out." })];
  expect(formatPlan({ ...samplePlan(), findings }, STYLE)).toContain(
    "With --accept budget-never-met:shop/db\n    Then The drain waits, and times out.",
  );
});

test("the summary above the question fits 80x24 with it, however much there is to say", () => {
  const many = (make) => Array.from({ length: 50 }, (_, at) => make(`a-long-namespace/${"name-".repeat(6)}${at}`, at));
  const plan = {
    ...samplePlan({ workers: 900, path: ["1.33.4", "1.34.3"] }),
    workloads: many((name) => move(name, "briefly")),
    leftBehind: many((host) => ({ host, reason: "outside --limit" })),
    findings: [
      ...many((subject) => finding({ id: "job-running", severity: "warning", subject })),
      ...many((subject, at) => finding({ id: `kind-${at}`, severity: "warning", subject, accepted: at % 2 === 0 })),
    ],
  };
  const text = formatRecap(plan, STYLE);
  expect(text.split("\n").length).toBeLessThan(22);
  expect(widest(text)).toBeLessThanOrEqual(80);
  expect(text).toMatch(
    /Kubernetes v1.32.3 → v1.34.3.*cp1, cp2, cp3, w1.*Downtime +50 workloads.*Jobs +waits for a-long.*Accepted +kind-0.*Warnings +kind-1.*903 of 903 nodes.*wait for Jobs/s,
  );
});
