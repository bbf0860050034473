import { describe, expect, it } from "vitest";
import { NEW, type ScenarioSpec, scenario } from "../support/scenario.js";

const LISTING = "  play #1 (all): all\tTAGS: []\n    pattern: ['all']\n    hosts (2):\n      cp1\n      w1\n";
const recap = (changed: number) => `PLAY RECAP ***\nw1    : ok=3    changed=${changed}    unreachable=0`;

function withHook(task: object, spec: ScenarioSpec = {}) {
  const s = scenario({ vars: { kuberoll_after_drain: [task] }, ...spec });
  const calls = (flag: string) =>
    s.truth.shellRuns.map(({ script }) => script).filter((script) => script.includes(flag));
  return { ...s, calls };
}

describe("ansible_playbook", () => {
  it("runs for each host, limited to it and the admin host, after one look at the playbook", async () => {
    const s = withHook(
      { ansible_playbook: { playbook: "/ops/x.yml", tags: ["a", "b"] } },
      { shell: [{ match: "limit=w1", stdout: "TASK [one]" }] },
    );
    const { events } = (await s.upgrade()).exits(0);
    expect(s.calls("--limit")).toEqual(
      ["cp1", "w1", "w2"].map((host) => `ansible-playbook --tags=a,b --limit=${host},localhost /ops/x.yml`),
    );
    expect(s.calls("--list-hosts")).toHaveLength(1);
    expect(events).toContainEqual(expect.objectContaining({ type: "output", host: "w1", line: "TASK [one]" }));
  });

  it.each([
    [recap(0), "ok"],
    [recap(2), "changed"],
    ["{}", "changed"],
  ])("takes %j as %s", async (stdout, outcome) => {
    const { events } = await withHook(
      { ansible_playbook: "x.yml" },
      { shell: [{ match: "--limit", stdout }] },
    ).upgrade();
    expect(events.find((it) => it.type === "step-finished" && it.step === "ansible_playbook").outcome).toBe(outcome);
  });

  it("stops the run with Ansible's last words, and is run again by the same command", async () => {
    const s = withHook(
      { ansible_playbook: "x.yml" },
      { shell: [{ match: "limit=w1", code: 2, stdout: "fatal: [w1]: FAILED!", times: 1 }] },
    );
    const { failure } = (await s.upgrade()).exits(1).summary;
    expect([failure.details, failure.logs[0].lines]).toEqual([
      ["ansible-playbook gave exit code 2"],
      ["fatal: [w1]: FAILED!"],
    ]);
    (await s.upgrade()).exits(0);
    expect(s.calls("limit=w1")).toHaveLength(2);
  });

  it.each([
    [{ code: 127 }, "ansible-missing", /not on this machine's PATH/],
    [
      { code: 1, stderr: "[WARNING]: old\nERROR! the role 'ceph' was not found" },
      "ansible-playbook-invalid",
      /x.yml: ERROR! the role 'ceph'/,
    ],
  ])("blocks the plan on %j", async (reply, id, message) => {
    const s = withHook({ ansible_playbook: "x.yml" }, { shell: [{ match: "--list-hosts", ...reply }] });
    const plan = (await s.plan()).exits(3);
    expect(plan.json.findings.find((it) => it.id === id).message).toMatch(message);
    expect(s.writes()).toEqual([]);
  });

  it("is checked on localhost and in the failure hook too", async () => {
    const vars = { kuberoll_on_failure: [{ ansible_playbook: "x.yml", delegate_to: "localhost" }] };
    const s = scenario({ vars, shell: [{ match: "--list-hosts", code: 127 }] });
    expect((await s.run(`plan --json --to ${NEW}`)).exits(3).findings()).toEqual(["ansible-missing localhost"]);
  });

  it("checks the playbook though another argument is not known yet", async () => {
    const task = { ansible_playbook: { playbook: "x.yml", extra_vars: { a: "{{ r.stdout }}" } } };
    const vars = { kuberoll_after_drain: [{ shell: "ask", register: "r" }, task] };
    const s = scenario({ vars, shell: [{ match: "--list-hosts", code: 1 }] });
    expect((await s.plan()).exits(3).findings().join()).toContain("ansible-playbook-invalid");
  });

  it.each([
    ["cp1 w1 w2", 0],
    ["cp1 w1 w2 localhost", 3],
  ])("with the hosts %s, plans a play on localhost with code %i", async (hosts, code) => {
    const stdout = "    hosts (1):\n      localhost\n";
    const s = withHook(
      { ansible_playbook: "x.yml" },
      { hosts, of: { localhost: { role: "none" } }, shell: [{ match: "--list-hosts", stdout }] },
    );
    expect((await s.plan()).exits(code).stdout.includes("ansible-play-skipped")).toBe(code === 3);
  });

  it("warns of a host that none of its plays is for", async () => {
    const s = withHook({ ansible_playbook: "x.yml" }, { shell: [{ match: "--list-hosts", stdout: LISTING }] });
    expect(
      (await s.plan())
        .exits(0)
        .findings("warning")
        .filter((it) => it.startsWith("ansible")),
    ).toEqual(["ansible-playbook-idle w2"]);
  });
});
