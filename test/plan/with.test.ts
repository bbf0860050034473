import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { atStep, KILLED, NEW, OLD, type ScenarioSpec, scenario } from "../support/scenario.js";

const say = (script: string, more = {}) => ({ name: script, shell: script, ...more });
const [CORDON, DRAIN, REBOOT, SETTLE, UNCORDON] = ["cordon", "drain", "reboot", "settle", "uncordon"].map((step) => ({
  [step]: null,
}));
const onAll = (tasks: object[], more = {}) => ({ hosts: "all", tasks, ...more });
const FLASH = [onAll([say("flash"), REBOOT, say("check")])];

function cluster(spec?: ScenarioSpec) {
  const s = scenario(spec);
  return {
    ...s,
    with: (name: string, plays: object[]) => `--with ${s.write(`${name}.yml`, plays)}`,
    scripts: () => s.truth.shellRuns.map(({ host, script }) => `${host} ${script}`),
    count: (host: string, what: string) =>
      s.calls.filter(
        (it) => it.host === host && (it.method === what || (it.method === "startJob" && it.args[1].kind === what)),
      ).length,
  };
}

const stepsOn = ({ events }, host: string) =>
  events
    .filter((it) => it.type === "step-started" && it.host === host)
    .map(({ step, name }) => (step === "shell" ? name : step));
const fromCordon = (steps: string[]) => steps.slice(steps.indexOf("cordon")).join(" ");

describe("--with", () => {
  it("puts every playbook's work in the upgrade's one drain, with one reboot and one settle", async () => {
    const s = cluster({ of: { w1: { rebootRequired: true } } });
    const run = (await s.upgrade(`--to 1.34.3 --with os-patch ${s.with("firmware", FLASH)}`)).exits(0);
    expect(fromCordon(stepsOn(run, "w1"))).toBe(
      "cordon drain os_patch flash reboot reboot check kubeadm_upgrade install_kubelet restore_edits restart_kubelet settle uncordon wait_for_workloads",
    );
    for (const host of ["cp1", "w1", "w2"]) {
      expect([host, s.count(host, "reboot"), s.count(host, "patch-os")]).toEqual([host, 1, 1]);
      expect(stepsOn(run, host).filter((step) => step === "cordon")).toHaveLength(1);
    }
    expect(run.events[0].plan.with).toEqual(["os-patch", "firmware"]);
    s.expectUpgraded("1.34.3");
  });

  it("reboots no node that does not ask for it", async () => {
    const s = cluster({ of: { w1: { rebootRequired: true } } });
    (await s.upgrade("--with reboot -e only_if_required=true")).exits(0);
    expect(["cp1", "w1", "w2"].map((host) => s.count(host, "reboot"))).toEqual([0, 1, 0]);
  });

  it("keeps each task's place in relation to the drain and the hooks", async () => {
    const s = cluster({ vars: { kuberoll_before_drain: [say("open")], kuberoll_before_uncordon: [say("close")] } });
    const tasks = [say("early"), CORDON, DRAIN, say("work"), SETTLE, say("probe"), UNCORDON, say("late")];
    const steps = stepsOn((await s.upgrade(s.with("own", [onAll(tasks)]))).exits(0), "w1");
    expect(steps.filter((step) => !/kube|stage|edits/.test(step)).join(" ")).toBe(
      "early open cordon drain work settle probe close uncordon wait_for_workloads late",
    );
  });

  it("runs the plays that drain nothing in their order, and a play's other hosts by themselves", async () => {
    const s = cluster({ hosts: "cp1 w1 lb", workloads: [], of: { lb: { role: "none" } } });
    const around = (hosts: string) => ({ hosts, tasks: [CORDON, DRAIN, say("work"), UNCORDON] });
    const plays = [
      onAll([say("fetch")]),
      around("cp1"),
      { hosts: "localhost", tasks: [say("gate")] },
      around("w1"),
      { hosts: "lb", tasks: [say("tell")] },
    ];
    (await s.upgrade(`${s.with("own", plays)} ${s.with("plain", [onAll([say("plain")])])}`)).exits(0);
    expect(s.scripts()).toEqual([
      "cp1 fetch",
      "w1 fetch",
      "lb fetch",
      "cp1 work",
      "cp1 plain",
      "localhost gate",
      "w1 work",
      "w1 plain",
      "lb tell",
      "lb plain",
    ]);
  });

  it("drains a node that has only that work, and leaves its kubelet alone", async () => {
    const s = cluster({ version: NEW, of: { w2: { version: OLD } } });
    const run = (await s.upgrade(s.with("own", [{ hosts: "w1,w2", tasks: [say("work")] }]))).exits(0);
    expect([stepsOn(run, "cp1"), fromCordon(stepsOn(run, "w1"))]).toEqual([
      [],
      "cordon drain work restore_edits settle uncordon wait_for_workloads",
    ]);
    s.expectUpgraded();
  });

  it("goes into a node's first drain where it needs two, and only there", async () => {
    const s = cluster();
    const line = `--to 1.36 ${s.with("own", [onAll([say("work {{ kuberoll_version }}")])])}`;
    (
      await s.upgrade(line, {
        onEvent: ({ step, version }, command) => step === "drain" && version === "1.36.2" && command.kill(),
      })
    ).exits(KILLED);
    expect(s.scripts()).toHaveLength(3);
    (await s.upgrade(line)).exits(0);
    expect(s.scripts()).toEqual(["cp1 work 1.36.2", "w1 work 1.36.2", "w2 work 1.36.2"]);
  });

  it("shares the reboot of the playbook that is run", async () => {
    const s = cluster();
    const run = (await s.run(`run reboot --yes --json --with os-patch ${s.with("firmware", FLASH)}`)).exits(0);
    expect(fromCordon(stepsOn(run, "w1"))).toBe(
      "cordon drain os_patch flash reboot reboot reboot check settle uncordon wait_for_workloads",
    );
    expect(s.count("w1", "reboot")).toBe(1);
  });

  it("gives a playbook its own variables, results, folder and group_vars", async () => {
    const s = cluster();
    mkdirSync(join(s.directory, "ops/group_vars"), { recursive: true });
    s.write("ops/group_vars/all.yml", { site: "north" });
    s.write("ops/blob", "v7");
    const tasks = [
      { copy: { content: "v7", dest: "/etc/blob" }, register: "copied" },
      say("{{ word }} {{ site }} {{ lookup('file', 'blob') }} {{ playbook_dir | basename }} {{ copied.changed }}"),
    ];
    const other = s.with("other", [{ hosts: "w1", vars: { word: "two" }, tasks: [say("{{ word }}")] }]);
    (await s.upgrade(`${s.with("ops/own", [{ hosts: "w1", vars: { word: "one" }, tasks }])} ${other}`)).exits(0);
    expect([s.scripts(), s.truth.file("w1", "/etc/blob")]).toEqual([["w1 one north v7 ops True", "w1 two"], "v7"]);
  });

  it("looks for a playbook's files beside it", async () => {
    const s = cluster();
    mkdirSync(join(s.directory, "ops"));
    const line = s.with("ops/own", [onAll([{ copy: { src: "blob", dest: "/etc/blob" } }])]);
    expect((await s.plan(line)).exits(2).text).toContain(join(s.directory, "ops/blob"));
  });

  it("keeps in the drain a play that lies between a drain and its uncordon", async () => {
    const s = cluster();
    const plays = [[CORDON, DRAIN], [say("flash")], [UNCORDON]].map((tasks) => ({ hosts: "w1", tasks }));
    expect(fromCordon(stepsOn((await s.upgrade(s.with("own", plays))).exits(0), "w1"))).toMatch(
      /^cordon drain flash kubeadm/,
    );
  });

  it("keeps two playbooks' results of one name apart, also across a kill", async () => {
    const s = cluster({ shell: ["mine", "theirs"].map((match) => ({ match, stdout: match.toUpperCase() })) });
    const on = (tasks: object[]) => [{ hosts: "w1", tasks }];
    const line = [
      s.with("a", on([say("mine", { register: "result" }), REBOOT, say("use {{ result.stdout }}")])),
      s.with("b", on([say("theirs", { register: "result" })])),
    ].join(" ");
    (
      await s.upgrade(
        line,
        atStep("w1", "reboot", (command) => command.kill()),
      )
    ).exits(KILLED);
    (await s.upgrade(line)).exits(0);
    expect(s.scripts().at(-1)).toBe("w1 use MINE");
  });

  it("gives the one reboot the longest delay that a playbook asks for", async () => {
    const s = cluster({ of: { w1: { rebootRequired: true } } });
    const slow = s.with("slow", [{ hosts: "w1", tasks: [{ reboot: { post_reboot_delay: 900 } }] }]);
    const { events } = (await s.upgrade(`--with os-patch ${slow}`)).exits(0);
    const [first] = events.filter((it) => it.type === "step-finished" && it.step === "reboot" && it.host === "w1");
    expect([first.seconds > 900, s.count("w1", "reboot")]).toEqual([true, 1]);
  });

  it("does a run_once task once", async () => {
    const s = cluster({ hosts: "cp1 w1 w2 w3 lb", of: { lb: { role: "none" } } });
    (await s.upgrade(`--max-unavailable 2 ${s.with("own", [onAll([say("once", { run_once: true })])])}`)).exits(0);
    expect(s.scripts()).toEqual(["cp1 once"]);
  });

  it.each([
    [{ serial: 1 }, 1],
    [{}, 3],
  ])("with a play of %o has %i out at once", async (more, most) => {
    const s = cluster({ hosts: "cp1 w1 w2 w3 w4 w5", workloads: [], removedAddons: ["coredns"] });
    (await s.upgrade(`--max-unavailable 3 ${s.with("own", [onAll([say("work")], more)])}`)).exits(0);
    expect(s.mostCordoned()).toBe(most);
  });

  it.each([
    ["before", (firmware: string) => `--with containerd ${firmware}`, []],
    ["in the middle of", (firmware: string) => `${firmware} --with containerd`, ["w1"]],
  ])("gives a node back whose containerd was undone %s another's work, or not", async (_, flags, cordoned) => {
    const s = cluster({ of: { w1: { runtime: "containerd://1.7.24", brokenContainerd: "no-start" } } });
    (await s.upgrade(flags(s.with("firmware", FLASH)))).exits(1);
    expect([s.cordoned(), s.truth.host("w1").runtime]).toEqual([cordoned, "containerd://1.7.24"]);
  });

  it("keeps a node out, and its kubelet as it was, when that work fails", async () => {
    const s = cluster({ shell: [{ match: "check", host: "w1", code: 1, times: 1 }] });
    const line = s.with("firmware", FLASH);
    (await s.upgrade(line)).exits(1);
    expect([s.cordoned(), s.kubelets().w1]).toEqual([["w1"], OLD]);
    (await s.upgrade(line)).exits(0);
    expect([s.scripts().filter((it) => it.startsWith("w1")), s.count("w1", "reboot")]).toEqual([
      ["w1 flash", "w1 check", "w1 check"],
      1,
    ]);
  });
});

describe("a run with --with that was killed", () => {
  it.each(["os_patch", "shell", "reboot", "kubeadm_upgrade", "settle"])("after %s repeats nothing", async (step) => {
    const s = cluster({ of: { w1: { rebootRequired: true } } });
    const line = `--with os-patch ${s.with("firmware", FLASH)}`;
    (
      await s.upgrade(
        line,
        atStep("w1", step, (command) => command.kill(), "step-finished"),
      )
    ).exits(KILLED);
    (await s.upgrade(line)).exits(0);
    expect([s.count("w1", "reboot"), s.truth.shellRuns.length, s.count("cp1", "patch-os")]).toEqual([1, 6, 1]);
    s.expectUpgraded();
  });

  it("leaves the kubelet alone on a node that had only that work", async () => {
    const s = cluster({ version: NEW });
    const line = s.with("own", [{ hosts: "w1", tasks: [say("work")] }]);
    (
      await s.upgrade(
        line,
        atStep("w1", "drain", (command) => command.kill()),
      )
    ).exits(KILLED);
    (await s.upgrade(line)).exits(0);
    expect([s.scripts(), s.count("w1", "kubeadm-upgrade"), s.count("w1", "restartKubelet")]).toEqual([
      ["w1 work"],
      0,
      0,
    ]);
  });

  it("does not drain a node again for work that it never needed", async () => {
    const s = cluster({ of: { w2: { runtime: "containerd://1.7.24" } } });
    const stop = atStep("w1", "uncordon", (command) => command.kill(), "step-finished");
    (await s.upgrade("--with containerd", stop)).exits(KILLED);
    const resumed = (await s.upgrade("--with containerd")).exits(0);
    expect(["w1", "w2"].map((host) => stepsOn(resumed, host).includes("drain"))).toEqual([false, true]);
  });

  it("is not resumed without it, and says how it began", async () => {
    const s = cluster();
    await s.upgrade(
      "--with os-patch",
      atStep("w1", "drain", (command) => command.kill()),
    );
    await s.world.advance(60_000);
    expect((await s.run(`plan --to ${NEW}`)).exits(3).text).toMatch(/now missing: --with os-patch .*--with os-patch/);
  });

  it("takes another only on acceptance, and then for the nodes that are left", async () => {
    const s = cluster();
    await s.upgrade(
      "",
      atStep("w2", "drain", (command) => command.kill()),
    );
    expect((await s.upgrade("--with os-patch")).exits(3).text).toContain("began without --with os-patch");
    (await s.upgrade("--with os-patch --accept run-altered")).exits(0);
    expect(["cp1", "w1", "w2"].map((host) => s.count(host, "patch-os"))).toEqual([0, 0, 1]);
    s.expectUpgraded();
  });
});

describe("a plan with --with", () => {
  it("shows where each task comes from", async () => {
    const { text } = (await cluster().run(`plan --to ${NEW} --with os-patch`)).exits(0);
    expect(text).toContain(`Upgrade to v${NEW}, with os-patch`);
    expect(text).toMatch(/Reboot the host --with os-patch: only if the host asks for it/);
  });

  it("judges the runtime as it will be", async () => {
    const old = { runtime: "containerd://1.5.9" };
    const s = cluster({ version: "1.25.16", of: { cp1: old, w1: old }, containerdReleases: ["1.5.13", "1.7.28"] });
    const blockers = async (flags: string) => (await s.plan(`--to 1.26 ${flags}`.trim())).findings().join();
    expect(await blockers("")).toContain("runtime-too-old");
    expect(await blockers("--with containerd -e containerd_version=1.5")).toContain("runtime-too-old");
    const { stdout } = (await s.upgrade("--to 1.26 --with os-patch --with containerd")).exits(0);
    expect(stdout).not.toMatch(/leaves alone the container runtime, containerd 1|runtime-too-old/);
  });

  it("is saved without what its tasks hold, rehearsed, and run as it was reviewed", async () => {
    const s = cluster();
    const plays = [onAll([{ name: "Flash", shell: "flash {{ image }}" }, REBOOT])];
    const [line, saved] = [s.with("firmware", plays), s.write("plan.json", "")];
    (await s.run(`plan --to ${NEW} ${line} -e image=one --out ${saved}`)).exits(0);
    expect(readFileSync(saved, "utf8")).not.toContain("flash one");
    const rehearsal = (await s.run(`rehearse --json --plan ${saved}`)).exits(0);
    expect(fromCordon(stepsOn(rehearsal, "w1"))).toMatch(/^cordon drain Flash reboot kubeadm_upgrade/);

    expect((await s.run(`upgrade --yes --plan ${saved} -e image=two`)).exits(3).text).toMatch(
      /not as they were.*: image/,
    );
    s.with("firmware", FLASH);
    expect((await s.run(`upgrade --yes --plan ${saved} -e image=one`)).exits(3).text).toContain(
      "firmware.yml has changed",
    );
    s.with("firmware", plays);
    expect(s.writes()).toEqual([]);
    (await s.run(`upgrade --yes --plan ${saved} -e image=one`)).exits(0);
    expect(s.scripts()).toEqual(["cp1 flash one", "w1 flash one", "w2 flash one"]);
  });

  it.each([
    [
      "two reboots",
      [onAll([REBOOT, say("more"), REBOOT])],
      /own.yml:\d+: .*at most one reboot.*this reboot has no place/,
    ],
    ["two drains", [onAll([DRAIN, say("a"), UNCORDON]), onAll([DRAIN, say("b"), UNCORDON])], /this drain has no place/],
    ["the drain's settings", [onAll([say("a")], { vars: { kuberoll_drain: false } })], /cannot set kuberoll_drain/],
    [
      "a gate between workers",
      [
        { hosts: "w1", tasks: [DRAIN, say("a"), UNCORDON] },
        { hosts: "localhost", tasks: [say("gate")] },
        { hosts: "w2", tasks: [DRAIN, say("a"), UNCORDON] },
      ],
      /follows work on w1/,
    ],
    [
      "a play on localhost within a drain",
      [onAll([DRAIN]), { hosts: "localhost", tasks: [say("a")] }, onAll([UNCORDON])],
      /while nodes are drained/,
    ],
    ["an upgrade", [onAll([{ restart_kubelet: null }])], /--with own: it changes the version of Kubernetes/],
    ["an unset variable", [onAll([say("{{ nope }}")])], /nope/],
  ])("is refused for %s", async (_, plays, message) => {
    const s = cluster();
    expect((await s.upgrade(s.with("own", plays))).exits(2).text).toMatch(message);
    expect(s.writes()).toEqual([]);
  });

  it.each([
    [`plan --to ${NEW} --with os-patch --with os-patch`, "has a playbook of that name already"],
    [`plan --to ${NEW} --with os-pach`, "os-patch"],
    [`plan --to ${NEW} --with reconfigure`, "reconfigure cannot share a run"],
    ["run renew-certs --yes --with os-patch", "drains no node"],
  ])("is refused in %s", async (line, message) => {
    expect((await cluster().run(line)).exits(2).text).toContain(message);
  });
});
