import { marked } from "marked";
import { describe, expect, it } from "vitest";
import { readSavedPlan } from "../../src/app/saved-plan-file.js";
import { planMarkdown } from "../../src/cli/view/plan-markdown.js";
import { NEW, scenario } from "../support/scenario.js";
import { finding, samplePlan } from "./view/support/script.js";

const render = (markdown: string) => marked.parse(markdown, { gfm: true, async: false });
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"' };
const shown = (html: string) =>
  html
    .replaceAll("<br>", "\n")
    .replace(/<[^>]*>/g, "")
    .replace(/&(?:#(\d+)|(\w+));/g, (_, code, name) => (code ? String.fromCharCode(code) : ENTITIES[name]));

describe("plan --markdown", () => {
  it("prints the whole plan and nothing else, with commands under -v", async () => {
    const s = scenario({ vars: { kuberoll_before_drain: [{ name: "Tell Ceph", command: "ceph" }] } });
    const { stdout } = (await s.run(`plan --to ${NEW} --markdown --out ${s.directory}/plan.json`)).exits(0);
    expect(stdout).toMatch(/^# Upgrade to v1.33.4\n\n\*\*3 of 3 nodes change .* about \d+m\*\*/);
    expect(stdout).toContain("| etcd | v3.5.16 | v3.5.21 |");
    expect(stdout).toMatch(
      /## Unavailable\n\n- With one control plane.*## Order.*On w1, w2:.*Tell Ceph \(hook `kuberoll_before_drain`\)/s,
    );
    expect(stdout).not.toMatch(/Saved|apt-get/);
    const saved = await s.run(`upgrade --plan ${s.directory}/plan.json --dry-run --markdown -v`);
    expect(saved.exits(0).stdout).toMatch(/```sh\n +\S+\/kubeadm upgrade apply v1.33.4 --yes\n/);
    expect((await s.run("run reboot --check --markdown")).exits(0).stdout).toMatch(/^# Run reboot\n/);
    expect(s.writes()).toEqual([]);
  });

  it("exits 3 on a blocker, which comes first with its diff", async () => {
    const s = scenario();
    const path = "/var/lib/kubelet/config.yaml";
    s.world.writeFile("w1", path, `${s.truth.file("w1", path)}maxPods: 50\n`);
    const { stdout } = (await s.run(`plan --to ${NEW} --markdown`)).exits(3);
    expect(stdout).toMatch(
      /Blocked by 1 finding.*## Blockers.*```diff.*maxPods: 50.*--accept kubelet-config-edited:w1.*## Versions/s,
    );
  });

  it("masks secrets", async () => {
    const s = scenario({
      of: { w1: { install: "binary" } },
      vars: {
        ansible_become_password: "hunter2-x",
        kuberoll_binary_mirror: "https://me:p4ssword@mirror.invalid/hunter2-x",
        kuberoll_before_drain: [{ copy: { dest: "/tmp/{{ ansible_become_password }}", content: "" } }],
      },
    });
    const { stdout } = await s.run(`plan --to ${NEW} --markdown -v`);
    expect(stdout).toContain("https://mirror.invalid/********/release");
    expect(stdout).not.toMatch(/hunter2|p4ssword/);
  });

  it.each([
    [`plan --to ${NEW} --markdown --json`, /--markdown.* cannot be used with .*--json/],
    [`upgrade --to ${NEW} --markdown --yes`, /Add --dry-run/],
  ])("refuses %s", async (line, complaint) => {
    const { stdout, stderr } = (await scenario().run(line)).exits(2);
    expect([stdout, stderr]).toEqual(["", expect.stringMatching(complaint)]);
  });
});

it.each([
  "a | b \\| c",
  "`code` ``` *bold* _it_ __b__ ~~gone~~ $x$ &amp;",
  "<img src=x onerror=y> <!-- [a](b) ![c](d)",
  "@ops and @a|b`c\\|d, #12 http://x.invalid www.x.invalid :tada:",
  "one\n\n# two\n```\n- three\n    four",
  "- item",
  "1. item",
  "---",
])("renders %j as it was written, wherever it is", (words) => {
  const plan = {
    ...samplePlan({ controlPlanes: 1, workers: 0 }),
    unavailable: [words],
    workloads: [{ workload: words, kind: "Job", ready: 1, podsMoved: 1, fewestReady: 0, downtime: words }],
    findings: [finding({ subject: "s", message: words, fix: words, diff: words })],
    steps: [{ host: "cp1", step: "shell", name: words, play: words, detail: `(${words}`, commands: [words] }],
  };
  const tags = (html: string) => html.match(/<(?!\/|br|code)\w+/g);
  const html = render(planMarkdown(plan));
  const harmless = JSON.parse(JSON.stringify(plan).replaceAll(JSON.stringify(words).slice(1, -1), "word"));
  expect(tags(html)).toEqual(tags(render(planMarkdown(harmless))));
  expect(shown(html).split(words).length - 1).toBe(10);
  expect(shown(html.replace(/<code.*?<\/code>/gs, ""))).not.toMatch(/@|#\d|:tada:/);
});

it("a plan's workloads are saved with it, and shown in Markdown", async () => {
  const s = scenario({ workloads: [{ name: "shop/admin", nodes: ["w1"] }] });
  const file = `${s.directory}/plan.json`;
  const { workloads } = (await s.plan(`--out ${file}`)).exits(0).json;
  expect(workloads[0]).toMatchObject({ workload: "shop/admin", fewestReady: 0, downtime: expect.any(String) });
  expect(readSavedPlan(file).plan.workloads).toEqual(workloads);
  const { stdout } = await s.run(`upgrade --plan ${file} --dry-run --markdown`);
  expect(stdout).toMatch(/\| shop.admin \| Deployment \| \d \| 0 of 1 \| until/);
});
