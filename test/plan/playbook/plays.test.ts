import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { type ScenarioSpec, scenario } from "../../support/scenario.js";

const scripts = (s) => s.truth.shellRuns.map(({ host, script }) => `${host}: ${script}`);
const TURN = [{ cordon: null }, { drain: null }, { shell: "work" }, { uncordon: null }];

async function play(plays: object[], spec: ScenarioSpec = {}, flags = "") {
  const s = scenario(spec);
  return { s, command: await s.run(`run ${s.write("book.yml", plays)} --yes --json ${flags}`.trim()) };
}

async function refusal(plays: object[], spec?: ScenarioSpec, flags?: string): Promise<string> {
  const { s, command } = await play(plays, spec, flags);
  expect([command.code, s.writes()]).toEqual([2, []]);
  return command.text;
}

describe("a play on localhost", () => {
  const plays = [
    { hosts: "localhost", connection: "local", gather_facts: false, tasks: [{ shell: "gate {{ site }}" }] },
    { hosts: "kuberoll_workers", tasks: [{ shell: "work" }] },
  ];
  const vars = { site: "ams" };

  it("runs on the admin host with all's variables, and stops the run when it fails", async () => {
    const { s, command } = await play(plays, { vars, shell: [{ match: "gate", code: 1 }] });
    expect(command.exits(1).summary.failure.host).toBe("localhost");
    expect(scripts(s)).toEqual(["localhost: gate ams"]);
  });

  it.each(["w1", "w1,localhost"])("runs under --limit %s", async (limit) => {
    const { s, command } = await play(plays, { vars }, `--limit ${limit}`);
    command.exits(0);
    expect(scripts(s)).toEqual(["localhost: gate ams", "w1: work"]);
  });

  it("starts in the playbook's folder", async () => {
    const { s } = await play([{ hosts: "localhost", tasks: [{ shell: "a" }, { shell: "b chdir=files" }] }]);
    const folders = s.calls.filter(({ method }) => method === "run").map(({ args }) => args[0].directory);
    expect(folders).toEqual([s.directory, join(s.directory, "files")]);
  });

  it.each([
    [{ tasks: [{ drain: null }] }, "drain cannot run on the admin host"],
    [{ tasks: [{ reboot: null }] }, "reboot cannot run on the admin host"],
    [{ become: true, tasks: [{ shell: "x" }] }, "runs as you"],
  ])("refuses %j", async (rest, message) => {
    expect(await refusal([{ hosts: "localhost", ...rest }])).toContain(message);
  });
});

describe("a play on hosts that are not nodes", () => {
  const spec = { hosts: "cp1 w1 w2 lb", of: { lb: { role: "none" } } } as const;

  it.each(["lb", "w1:lb"])("blocks if hosts: %s has a step that needs a node", async (hosts) => {
    const { command } = await play([{ name: "Patch", hosts, tasks: TURN }], spec);
    expect(command.exits(3).findings()).toEqual(["play-skips-hosts Patch"]);
  });

  it("runs if its tasks suit them, and passes them over if it has none of those", async () => {
    const plays = [
      { hosts: "lb", tasks: [{ shell: "work" }] },
      { hosts: "all", tasks: [{ cordon: null }, { uncordon: null }] },
    ];
    const { s, command } = await play(plays, spec);
    expect([command.code, scripts(s)]).toEqual([0, ["lb: work"]]);
  });

  it("is named when --limit leaves it no host", async () => {
    const { command } = await play([{ name: "Gate", hosts: "lb", tasks: [{ shell: "x" }] }], spec, "--limit w1");
    expect(command.findings("warning")).toContain("play-without-hosts Gate");
  });
});

describe("a pattern", () => {
  const groups = { storage: { hosts: "w1", vars: {} }, workers: { hosts: "w1 w2", vars: {} } };

  it.each([
    ["Workers", "", /book.yml:1: hosts: Workers matches no host or group.*Did you mean workers\?/],
    ["all:!storge", "", /storge matches no host or group.*Did you mean storage\?/],
    ["all", "--limit all:!storge", /--limit all:!storge: storge matches no.*Did you mean storage\?/],
    ["all:!ceph*", "", /ceph\* matches no host or group/],
    ["all:!storage[1]", "", /storage\[1\] names no host: storage has 1 host/],
    ["{{ target }}", "", /target is undefined/],
  ])("such as %s %s is refused if it names nothing", async (hosts, flags, message) => {
    expect(await refusal([{ hosts, tasks: [{ shell: "work" }] }], { groups }, flags)).toMatch(message);
  });

  it("may be a template, and may name an empty group", async () => {
    const plays = [{ hosts: "{{ target }}:!ungrouped", tasks: [{ shell: "work" }] }];
    const { s } = await play(plays, { groups, hosts: "cp1 w1 w2" }, "-e target=storage");
    expect(scripts(s)).toEqual(["w1: work"]);
  });
});

describe("a play's vars", () => {
  it("set the soak and the drain of that play alone", async () => {
    const { command } = await play([
      { hosts: "w1", vars: { kuberoll_soak: "10m", kuberoll_drain: false }, tasks: [...TURN, { reboot: null }] },
      { hosts: "w2", tasks: [...TURN, { reboot: null }] },
    ]);
    const drained = command.exits(0).events.filter(({ type, step }) => type === "step-started" && step === "drain");
    expect(drained.map(({ host }) => host)).toEqual(["w2"]);
    expect(["w1", "w2"].map((host) => command.waits(host).includes("its soak time of 10m to pass"))).toEqual([
      true,
      false,
    ]);
  });

  it("are what the drain's checks go by", async () => {
    const spec = { vars: { kuberoll_drain: false }, workloads: [{ name: "shop/debug", kind: "Pod", nodes: ["w1"] }] };
    const { command } = await play([{ hosts: "w1", vars: { kuberoll_drain: true }, tasks: TURN }], spec);
    expect(command.exits(3).findings()).toEqual([expect.stringContaining("unmanaged-pod shop/debug")]);
  });

  it.each(["kuberoll_max_unavailable", "kuberoll_accept", "kuberoll_after_run", "ansible_user"])(
    "cannot set %s, which holds for the whole run",
    async (name) => {
      expect(await refusal([{ hosts: "w1", vars: { [name]: "1" }, tasks: TURN }])).toContain(`${name} holds for the`);
    },
  );
});

describe("a template", () => {
  it("sees other hosts' results and facts in hostvars", async () => {
    const { s } = await play(
      [
        { hosts: "cp1", tasks: [{ shell: "look", register: "result" }] },
        {
          hosts: "w1",
          tasks: [
            {
              shell: "{{ hostvars.cp1.result.stdout }} on {{ hostvars.cp1.ansible_hostname }}",
              when: "hostvars['cp1'].result is defined",
            },
            { shell: "never", when: "result is defined" },
          ],
        },
      ],
      { shell: [{ match: "look", stdout: "seen" }] },
    );
    expect(scripts(s)).toEqual(["cp1: look", "w1: seen on cp1"]);
  });

  it("sees its own host's result in hostvars, in the same play", async () => {
    const tasks = [{ shell: "look", register: "r" }, { shell: "got {{ hostvars.w1.r.rc }}" }];
    expect(scripts((await play([{ hosts: "w1:w2", tasks }])).s).slice(2)).toEqual(["w1: got 0", "w2: got 0"]);
  });

  it("sees the group_vars, host_vars and files beside the playbook", async () => {
    const s = scenario({ vars: { a: "inventory" } });
    for (const folder of ["group_vars", "host_vars", "files"])
      mkdirSync(join(s.directory, "book", folder), { recursive: true });
    s.write("book/group_vars/all.yml", { a: "group" });
    s.write("book/host_vars/w1.yml", { b: "host" });
    s.write("book/files/c", "file");
    const shell = "{{ a }} {{ b }} {{ lookup('file', 'c') }} {{ playbook_dir | basename }}";
    (await s.run(`run ${s.write("book/site.yml", [{ hosts: "w1", tasks: [{ shell }] }])} --yes`)).exits(0);
    expect(scripts(s)).toEqual(["w1: group host file book"]);
  });

  it("sees Ansible's common facts", async () => {
    const facts = "ansible_distribution ansible_facts.distribution_major_version ansible_pkg_mgr ansible_architecture";
    const shell = `${facts} ansible_date_time.date ansible_date_time.weeknumber`.replace(/\S+/g, "{{ $& }}");
    const { s } = await play(
      [
        {
          hosts: "kuberoll_workers",
          gather_facts: true,
          tasks: [
            { shell },
            { shell: "apt", when: ['ansible_os_family == "Debian"', "ansible_default_ipv4.gateway is defined"] },
          ],
        },
      ],
      { of: { w2: { install: "dnf" } }, startTime: Date.parse("2027-03-28T10:00Z") },
    );
    expect(scripts(s)).toEqual([
      "w1: Ubuntu 24 apt x86_64 2027-03-28 12",
      "w2: Rocky 9 dnf x86_64 2027-03-28 12",
      "w1: apt",
    ]);
  });

  it("sees the same date in a resumed run", async () => {
    const s = scenario({ shell: [{ match: "second", code: 1, times: 1 }] });
    const tasks = ["first", "second"].map((word) => ({ shell: `${word} {{ ansible_date_time.epoch }}` }));
    const book = s.write("book.yml", [{ hosts: "w1", tasks }]);
    (await s.run(`run ${book} --yes`)).exits(1);
    (await s.run(`run ${book} --yes`)).exits(0);
    expect(new Set(scripts(s).map((line) => line.split(" ").at(-1))).size).toBe(1);
  });
});

describe("the plan", () => {
  const endingIn = (task: object) => [{ hosts: "w1", tasks: [...TURN, { shell: "look", register: "r" }, task] }];

  it.each([
    [{ shell: "x", when: "nonesuch == 1" }, "nonesuch is undefined"],
    [{ shell: "x", when: "r.rc == 0 and nonesuch" }, "nonesuch is undefined"],
    [{ shell: "x", when: "ansible_selinux is defined" }, "does not gather the fact ansible_selinux"],
    [{ shell: "{{ nonesuch }}", when: "true" }, "nonesuch is undefined"],
    [{ shell: "{{ nonesuch }}", when: "r.changed" }, "nonesuch is undefined"],
    [{ shell: "{{ r.stdout }} {{ nonesuch }}" }, "nonesuch is undefined"],
    [{ shell: "{{ later.stdout }}", register: "later" }, "later is undefined"],
    [{ wait_for: { host: "{{ r.stdout }}", port: "{{ 'ssh' }}" } }, "port: must be a whole number"],
    [{ shell: "x", register: "s", until: "s.rc == wanted" }, "wanted is undefined"],
    [{ shell: "x", environment: { A: "{{ nonesuch }}" } }, "nonesuch is undefined"],
    [{ shell: "x", retries: "{{ 'many' }}" }, 'retries is "many"'],
    [{ shell: "x", delegate_to: "{{ 'lb9' }}" }, "lb9, which is not in the inventory"],
    [{ reboot: null, delegate_to: "w2" }, "cannot be delegated to w2"],
    [{ shell: "x", become: false }, "runs as root"],
    [{ os_patch: null, environment: { http_proxy: "x" } }, "environment has no effect on os_patch"],
    [{ shell: "x", args: { creates: "/etc/x.*" } }, "not a glob"],
    [{ copy: { content: "x", dest: "~/x" } }, "are not expanded"],
    [{ uri: { url: "http://localhost/", timeout: 0 } }, "must be more than 0"],
  ])("refuses %j", async (task, message) => {
    expect(await refusal(endingIn(task))).toContain(message);
  });

  it.each([
    { shell: "{{ nonesuch }}", when: "nonesuch is defined" },
    { shell: "{{ nonesuch }}", when: "r.changed and nonesuch is defined" },
    { shell: "{{ nonesuch }}", when: ["r.changed", "1 == 2"] },
    { shell: "x {{ r.stdout }} {{ nonesuch | default('') }}" },
    { shell: "x {% for line in r.stdout_lines %}{{ line.split(' ')[0] }}{{ loop.index }}{% endfor %}" },
    { copy: { src: "missing", dest: "/etc/x" }, when: "false" },
  ])("lets %j run", async (task) => {
    expect((await play(endingIn(task))).command.exits(0).summary.outcome).toBe("done");
  });

  it("lets a hook use what before_run registered", async () => {
    const vars = {
      kuberoll_before_run: [{ shell: "look", register: "r" }],
      kuberoll_after_drain: [{ shell: "got {{ r.rc }}" }],
    };
    expect(scripts((await play([{ hosts: "w1", tasks: TURN }], { vars })).s)).toContain("w1: got 0");
  });
});

describe("a task's own verdict", () => {
  const outcomes = ({ events }) => events.filter(({ type }) => type === "step-finished").map(({ outcome }) => outcome);

  it("comes from changed_when and failed_when", async () => {
    const tasks = [
      { shell: "a", changed_when: false, become: false, delegate_to: "localhost" },
      { shell: "grep", register: "r", failed_when: "r.rc > 1", changed_when: "r.rc == 0" },
      { shell: "health", register: "r", failed_when: ["r.rc == 0", "'WARN' in r.stdout"] },
      { shell: "never" },
    ];
    const shell = [
      { match: "grep", code: 1 },
      { match: "health", stdout: "HEALTH_WARN" },
    ];
    const { command } = await play([{ hosts: "w1", tasks }], { shell });
    expect(outcomes(command.exits(1))).toEqual(["ok", "ok", "failed"]);
    expect(command.summary.failure.details).toEqual(["failed_when holds: r.rc == 0 and 'WARN' in r.stdout"]);
  });

  it("cannot overrule a gate", async () => {
    expect(await refusal([{ hosts: "w1", tasks: [{ drain: null, failed_when: false }] }])).toContain("its own success");
  });
});
