import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { NEW, OLD, type ScenarioSpec, scenario } from "../support/scenario.js";

const storage = (vars = {}) => ({ storage: { hosts: "w1", vars } });
const stepsOn = ({ json }, step: string) => json.steps.filter((it) => it.step === step).map(({ host }) => host);

function withFiles(files: Record<string, unknown>, spec: ScenarioSpec = { groups: storage() }) {
  const s = scenario(spec);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(s.directory, name)), { recursive: true });
    s.write(name, content);
  }
  return s;
}

describe("a variable that nothing reads", () => {
  it.each([
    ["kuberoll_post_drain", "kuberoll_after_drain"],
    ["kuberoll_soak_time", "kuberoll_soak"],
    ["kuberol_soak", "kuberoll_soak"],
    ["KUBEROLL_SOAK", "kuberoll_soak"],
    ["kuberoll_dry_run", "docs/reference.md"],
    ["kuberoll_version", "sets that one itself"],
  ])("blocks, if it is %s", async (name, advice) => {
    const command = (await scenario().plan(`-e ${name}=1`)).exits(3);
    expect(command.findings()).toEqual([`unknown-variable ${name}`]);
    expect(command.json.findings.find(({ subject }) => subject === name).fix).toContain(advice);
  });

  it("blocks in a play's vars, and can be accepted", async () => {
    const s = scenario();
    const book = s.write("book.yml", [{ hosts: "w1", vars: { kuberoll_sok: "5m" }, tasks: [{ shell: "x" }] }]);
    (await s.run(`run ${book} --yes`)).exits(3);
    (await s.run(`run ${book} --yes --accept unknown-variable:kuberoll_sok`)).exits(0);
  });

  it.each([
    ["group_vars/storge.yml", "storge"],
    ["group_vars/storge/limits.yml", "storge"],
    ["group_vars/storage.yaml", "storage"],
    ["host_vars/w1.example.com.yml", "w1.example.com"],
  ])("blocks in %s, which reaches no host", async (file, subject) => {
    const s = withFiles({ "group_vars/storage.yml": {}, [file]: { kuberoll_soak: "5m" } });
    expect((await s.plan()).exits(3).findings()).toEqual([`unknown-variable ${subject}`]);
  });

  it.each([
    ["a misspelt group", { storge: { vars: { kuberoll_soak: "5m" } } }, "storge"],
    ["a group, outside its vars", { storage: { kuberoll_soak: "5m" } }, "storage"],
  ])("blocks under %s in a YAML inventory", async (_, more, subject) => {
    const s = scenario({ groups: storage() });
    expect((await s.plan(`-i ${s.write("more.yml", more)}`)).exits(3).findings()).toEqual([
      `unknown-variable ${subject}`,
    ]);
  });

  it("is no blocker if it is the user's own, or another inventory's", async () => {
    const vars = {
      kuberoll_chat_url: "https://chat.example",
      kuberoll_tell: [{ shell: "tell {{ kuberoll_chat_url }}" }],
      kuberoll_after_drain: "{{ kuberoll_tell }}",
      kubectl_drain: true,
      kube_role: "worker",
    };
    const files = {
      "group_vars/gpu.yml": { kuberoll_soak: "5m" },
      "host_vars/w9.yml": { kuberoll_soak: "5m" },
      "group_vars/storge.yml": { ntp_server: "a" },
      "group_vars/storage.yml.bak": { kuberoll_soak: "5m" },
      "group_vars/README.md": "not: [yaml",
    };
    const command = (await withFiles(files, { vars, groups: storage() }).plan()).exits(0);
    expect(command.findings("warning").filter((it) => it.includes("variable"))).toEqual([
      "unknown-variable gpu",
      "unknown-variable w9",
    ]);
  });
});

describe("Kubespray's", () => {
  it("defaults raise no blocker, and need no terminal", async () => {
    const vars = {
      ...{
        drain_nodes: true,
        drain_pod_selector: "",
        drain_grace_period: 300,
        drain_timeout: "360s",
        drain_retries: 3,
      },
      ...{ system_upgrade: false, system_upgrade_reboot: "on-upgrade", drain_fallback_enabled: false },
      ...{ upgrade_node_confirm: false, upgrade_node_pause_seconds: 0, upgrade_node_fail_if_drain_fails: true },
    };
    const s = scenario({ vars });
    (await s.upgrade()).exits(0);
    s.expectUpgraded();
  });

  it("drain_nodes: false leaves a node undrained", async () => {
    const command = await scenario({ groups: storage({ drain_nodes: false }) }).plan();
    expect(stepsOn(command, "drain")).toEqual(["cp1", "w2"]);
  });

  it.each([
    ["drain_pod_selector", "app!=db"],
    ["system_upgrade", true],
  ])("%s blocks where it would apply", async (name, value) => {
    const s = scenario({ groups: storage({ [name]: value }) });
    expect((await s.plan()).exits(3).findings()).toEqual([`unsupported-variable ${name}`]);
    (await s.plan("--limit cp1,w2")).exits(0);
    (await s.plan(`--accept unsupported-variable:${name}`)).exits(0);
  });

  it("upgrade_node_confirm asks before its own nodes, and is refused when nobody can answer", async () => {
    const s = scenario({ groups: storage({ upgrade_node_confirm: true }) });
    expect([(await s.upgrade()).exits(2).text, s.writes()]).toEqual([expect.stringContaining("nobody is there"), []]);
    const asked = (await s.upgrade("", { answers: ["n"] })).exits(130);
    expect([asked.stderr.match(/go on with \w+/g), s.kubelets()]).toEqual([
      ["go on with w1"],
      { cp1: NEW, w1: OLD, w2: OLD },
    ]);
  });

  it("pauses come before the drain and before the uncordon", async () => {
    const vars = { upgrade_node_pause_seconds: 60, upgrade_node_post_upgrade_confirm: true };
    const { json } = await scenario({ groups: storage(vars) }).plan();
    const steps = json.steps
      .filter(({ host }) => host === "w1")
      .map(({ step, detail }) => (step === "pause" ? detail : step));
    expect(steps.join(",")).toMatch(/,1m,cordon,.*,until the operator answers,uncordon,/);
  });
});

it("refuses a hook's question before any change when nobody can answer", async () => {
  const s = scenario({ groups: storage({ kuberoll_before_uncordon: [{ pause: { prompt: "Looks good?" } }] }) });
  expect([(await s.upgrade()).exits(2).text, s.writes()]).toEqual([expect.stringContaining("nobody is there"), []]);
});

it("takes a time limit of 0 as none", async () => {
  const s = scenario({ vars: { kuberoll_ready_timeout: 0, kuberoll_reconnect_timeout: 0 } });
  s.when(
    () => s.cordoned().includes("w1"),
    () => {
      s.world.cut("w1");
      s.world.after(3_600_000, () => s.world.mend("w1"));
    },
  );
  expect((await s.upgrade()).exits(0).summary.seconds).toBeGreaterThan(3600);
  s.expectUpgraded();
});

describe("a saved plan", () => {
  const hook = (more = {}) =>
    JSON.stringify({ kuberoll_after_drain: [{ shell: "silence-{{alerts|default(1)}}", ...more }] });

  it.each([
    ["-e kuberoll_soak=10m", "", "kuberoll_soak"],
    ["-e kuberoll_drain_timeout=30m", "", "kuberoll_drain_timeout"],
    ["", "-e kuberoll_binary_mirror=https://mirror.example", "kuberoll_binary_mirror"],
    [`-e ${hook()} -e alerts=ceph`, `-e ${hook()}`, "alerts"],
    [`-e ${hook()}`, `-e ${hook({ failed_when: false })}`, "kuberoll_after_drain"],
  ])("made with `%s` is refused with `%s`", async (planned, given, name) => {
    const s = scenario();
    const file = join(s.directory, "plan.json");
    (await s.plan(`--out ${file} ${planned}`.trim())).exits(0);
    const refused = (await s.run(`upgrade --yes --plan ${file} ${given}`.trim())).exits(3);
    expect([refused.text, s.writes()]).toEqual([expect.stringContaining(`or by -e: ${name}.`), []]);
    (await s.run(`upgrade --yes --plan ${file} ${planned}`.trim())).exits(0);
  });

  it("may be resumed with more time, and with a new token", async () => {
    const vars = { kuberoll_after_drain: [{ shell: "tell {{ chat_token }}" }] };
    const s = scenario({ vars, shell: [{ match: "expired", code: 1 }] });
    const file = join(s.directory, "plan.json");
    await s.plan(`--out ${file} -e chat_token=expired`);
    (await s.run(`upgrade --yes --plan ${file} -e chat_token=expired`)).exits(1);
    (await s.run(`upgrade --yes --plan ${file} -e chat_token=fresh -e kuberoll_ready_timeout=20m`)).exits(0);
  });
});
