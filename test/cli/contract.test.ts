import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { builtInPlaybooks } from "../../src/app/load-playbook.js";
import { isStep, NEW, OLD, scenario } from "../support/scenario.js";

function filesUnder(folder: string) {
  return readdirSync(folder, { recursive: true })
    .map((name) => join(folder, String(name)))
    .filter((path) => statSync(path).isFile());
}

describe("an upgrade", () => {
  it("prints an event a line, goes in the playbook's order, and has nothing to do the second time", async () => {
    const s = scenario({ hosts: "cp1 cp2 cp3 w1 w2" });
    const { events, home } = (await s.upgrade()).exits(0);
    s.expectUpgraded();
    expect(s.mostCordoned()).toBe(1);
    for (const { time, type } of events) expect([new Date(time).toISOString(), typeof type]).toEqual([time, "string"]);
    const order = events
      .filter(({ type, step }) => type === "step-started" && /^(back_up|kubeadm_upgrade|restart_kubelet)$/.test(step))
      .map(({ host, step }) => `${host}:${step.split("_")[0]}`);
    expect(order.join(" ")).toBe(
      "cp1:back cp2:back cp3:back cp1:kubeadm cp2:kubeadm cp3:kubeadm cp1:restart cp2:restart cp3:restart " +
        "w1:kubeadm w1:restart w2:kubeadm w2:restart",
    );
    const at = (step: string) => events.findIndex((event) => isStep(event, "w1", step));
    expect(at("install_kubelet")).toBeGreaterThan(at("drain"));
    const installs = s.calls.filter(({ host, args }) => host === "w1" && args[1]?.kind === "install");
    expect(installs.map(({ args }) => args[1].packages)).toEqual([["kubeadm", "kubelet", "kubectl"]]);
    expect(events.findLast(({ type }) => type === "progress")).toMatchObject({ secondsLeft: 0 });
    for (const { held, staged, jobs } of s.truth.hosts())
      expect([held.toSorted(), staged, jobs]).toEqual([["kubeadm", "kubectl", "kubelet"], [], []]);
    const log = filesUnder(home).find((path) => path.endsWith("run.log"));
    expect(readFileSync(log, "utf8")).toContain("[upgrade] SUCCESS!");

    s.calls.length = 0;
    (await s.upgrade()).exits(0);
    expect((await s.plan()).exits(0).json.steps).toEqual([]);
    expect((await s.run(`upgrade --to ${NEW}`)).exits(0).text).toMatch(/nothing to do/i);
    expect(s.writes()).toEqual([]);
  });

  it("changes nothing without a terminal and without --yes", async () => {
    const s = scenario();
    expect((await s.run(`upgrade --to ${NEW}`)).exits(2).text).toContain("Add --yes");
    expect((await s.run("run reboot --json")).exits(2).events).toMatchObject([{ type: "error", exitCode: 2 }]);
    expect(s.writes()).toEqual([]);
  });

  it("shows the plan and asks, and takes anything but yes for no", async () => {
    const s = scenario({ hosts: "cp1" });
    const declined = (await s.run(`upgrade --to ${NEW}`, { answers: [""] })).exits(130);
    expect(declined.stdout).toContain(`v${OLD} → v${NEW}`);
    expect(s.writes()).toEqual([]);
    (await s.run(`upgrade --to ${NEW}`, { answers: ["y"] })).exits(0);
    s.expectUpgraded();
  });

  it("looks at the cluster again after a long look at the plan", async () => {
    const s = scenario();
    const onAsked = () => s.world.setEtcdAlarms(["NOSPACE"]);
    const command = await s.run(`upgrade --to ${NEW}`, { answers: ["y"], answerMs: 21_000, onAsked });
    expect(command.exits(3).text).toContain("NOSPACE");
    expect(s.truth.configuredVersion).toBe(OLD);
  });

  it("explains a failure: the command's last lines, every node, and the next move", async () => {
    const s = scenario();
    s.world.failKubeadm("w1", "exit-1-in-preflight");
    const { stderr } = (await s.run(`upgrade --to ${NEW} --yes`)).exits(1);
    for (const part of ["w1: kubeadm upgrade node failed with code 1", "injected fault", "w2", "same command again"])
      expect(stderr).toContain(part);
    expect(stderr).not.toMatch(/^\s+at .*:\d+/m);
    expect([s.kubelets(), s.marks()]).toEqual([{ cp1: NEW, w1: OLD, w2: OLD }, []]);
  });

  it("keeps secrets out of the screen, the plan, the log and the report", async () => {
    const secret = "correct-horse-battery";
    const s = scenario({
      vars: {
        ansible_become_password: secret,
        kuberoll_before_drain: [
          { shell: "login {{ ansible_become_password }}", register: "login" },
          { name: "use {{ ansible_become_password }}", shell: "refused" },
        ],
      },
      shell: [
        { match: "login", stdout: `hello ${secret}` },
        { match: "refused", code: 1, stderr: `bad password ${secret}` },
      ],
    });
    const commands = [
      await s.plan(),
      await s.upgrade(),
      await s.run(`upgrade --to ${NEW} --yes`),
      await s.run("status --json"),
    ];
    expect(commands[1].exits(1).text).toContain("bad password");
    const files = commands.flatMap(({ home }) => filesUnder(home)).map((path) => readFileSync(path, "utf8"));
    expect(files).toHaveLength(4);
    for (const text of [...commands.map((it) => it.text), ...files]) expect(text).not.toContain(secret);
  });
});

describe("reading commands", () => {
  it.each([
    "plan --to 1.33",
    "upgrade --to 1.33 --dry-run",
    "upgrade --to 1.33 --check --yes",
    "run reboot -C",
    "status",
    "abort --yes",
  ])("%s writes nothing, and with --json prints one object", async (line) => {
    const s = scenario();
    const command = (await s.run(`${line} --json`)).exits(0);
    expect(command.json.format).toBe(1);
    expect([s.writes(), filesUnder(command.home)]).toEqual([[], []]);
  });

  it("gives a plan the contract's shape", async () => {
    const { json } = await scenario({ of: { w1: { cordoned: true } } }).plan("--to v1.33.4");
    expect(json.path).toEqual([NEW]);
    expect(json.steps).toContainEqual(expect.objectContaining({ host: "w2", step: "drain" }));
    expect(json.findings.length).toBeGreaterThan(0);
    const text = expect.stringMatching(/\S/);
    for (const finding of json.findings)
      expect(finding).toMatchObject({
        id: text,
        severity: expect.stringMatching(/^(blocker|warning|info)$/),
        subject: text,
        message: text,
        fix: text,
      });
  });

  it("connects to nothing for `inventory`", async () => {
    const s = scenario();
    expect((await s.run("inventory --json")).exits(0).stdout).toContain('"w2"');
    expect(s.calls).toEqual([]);
  });

  it("shows status over SSH alone, with where a run stopped, while the API is down", async () => {
    const s = scenario();
    const disarm = s.intercept(({ args }) => (args[1]?.kind === "kubeadm-upgrade" ? "kill" : undefined));
    await s.upgrade();
    disarm();
    s.world.writeFile("cp1", "/etc/kubernetes/manifests/kube-apiserver.yaml", undefined);
    await s.world.advance(60_000);
    const { json } = (await s.run("status --json")).exits(0);
    expect(json).toMatchObject({
      api: { reachable: false },
      run: { inProgress: [{ host: "cp1", step: "kubeadm_upgrade" }] },
    });
    expect(json.nodes.map(({ host, kubelet }) => `${host} ${kubelet}`)).toEqual([
      `cp1 ${OLD}`,
      `w1 ${OLD}`,
      `w2 ${OLD}`,
    ]);
  });
});

describe("bad usage", () => {
  it.each([
    ["upgrade --yes", "No version"],
    ["upgrade --yes --to latest", "is not a Kubernetes version"],
    ["upgrade --yes --to 1.33.99", "Unknown version"],
    ["upgrade --yes --to 1.99", "1.99"],
    ["upgrade --yes --to 1.31.4", "downgrade"],
    ["upgrade --yes --to 1.32.2", "downgrade"],
    ["upgrade --yes --to 1.33 --limit nobody", "nobody"],
    ["upgrade --yes --to 1.33 --max-unavailable 0", "3 or 10%"],
    ["upgrade --yes --to 1.33 --drain-timeout soon", "90s"],
    ["upgrade --yes --to 1.33 --deadline teatime", "is not a time"],
    ["upgrade --yes --to 1.33 --confirm-each", "needs a terminal"],
    ["upgrade --yes --to 1.33 -e kuberoll_soak=long", "kuberoll_soak"],
    ["upgrade --yes --to 1.33 -K", "no terminal"],
    ["upgrade --yes --to 1.33 -i missing.ini", "missing.ini"],
    ["upgrade --yes --too 1.33", "--too"],
    ["upgrad", "upgrade"],
    ["run rebot --yes", "reboot"],
    ["run reboot --yes --to 1.33", "upgrades nothing"],
  ])("%s exits 2 and names the cause", async (line, cause) => {
    const s = scenario();
    const command = (await s.run(`${line} --json`)).exits(2);
    expect(command.stderr).toContain(cause);
    expect(command.events.filter(({ type }) => type !== "error")).toEqual([]);
    expect(s.writes()).toEqual([]);
  });

  it("names the line of a broken inventory", async () => {
    const s = scenario();
    const broken = s.write("broken.ini", "[workers]\nw1\n[oops\n");
    expect((await s.run(`status -i ${broken}`)).exits(2).stderr).toContain("broken.ini:3");
  });
});

it("names every built-in playbook in the help of run", async () => {
  const { stdout } = (await scenario().run("run --help")).exits(0);
  const named = stdout.slice(stdout.indexOf("Arguments:"), stdout.indexOf("Options:")).split(/[\s,]+/);
  expect(named).toEqual(expect.arrayContaining(builtInPlaybooks()));
});
