import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { formatHistory } from "../../src/cli/view/history.js";
import { execute, inventoryFromText, listHistory, loadPlaybook, openSite } from "../../src/index.js";
import { atStep, Command, KILLED, NEW, type ScenarioSpec, scenario } from "../support/scenario.js";

function fileOf({ home }: Command, name: string): string {
  const found = readdirSync(home, { recursive: true, encoding: "utf8" }).find((path) => path.endsWith(name));
  return readFileSync(join(home, found ?? name), "utf8");
}

const actionsOf = ({ events }: Command, where: string) =>
  events
    .filter(({ type, host }) => type === "action" && host === where)
    .map(({ message, commands }) => commands?.join("; ") ?? message);

function withTasks(tasks: object[], spec: ScenarioSpec = {}) {
  const s = scenario(spec);
  const book = s.write("job.yml", [{ hosts: "w1", tasks }]);
  const inventory = join(s.directory, "hosts.yml");
  const run = (...args: string[]) => new Command(s.world, s.directory, [...args, "-i", inventory], {}).done;
  return { ...s, with: run, job: (...args: string[]) => run("run", book, "--yes", "--json", ...args) };
}

describe("--reason", () => {
  const work = [{ name: "Work", shell: "work {{ api_token }}" }];
  const failing = { vars: { api_token: "hunter2-hunter2" }, shell: [{ match: "work", code: 1 }] };

  it("goes to the log, the report, the status and the history as one line of text", async () => {
    const s = withTasks(work, failing);
    const command = (await s.job("--reason", " CHG-1 <b>*é*</b>\r\n\x1b[2J hunter2-hunter2 https://a:pw@x ")).exits(1);
    const reason = "CHG-1 <b>*é*</b> \\u001b[2J ******** https://***@x";
    expect(fileOf(command, "run.log")).toContain(
      `  Operator    operator\n  Admin host  fake-admin\n  Command     kuberoll run ${s.directory}/job.yml -i`,
    );
    expect(fileOf(command, "run.log")).toContain(`  Reason      ${reason}\n`);
    expect(fileOf(command, "report.html")).toMatch(/Operator<.*>operator<.*fake-admin.*CHG-1 &lt;b&gt;/);
    for (const name of ["status", "history"]) expect((await s.with(name)).text).toContain(reason);
    expect((await s.with("status", "--json")).json.run.reason).toBe(reason);
    expect(JSON.stringify(s.truth.host("cp1"))).not.toContain("hunter2");
  });

  it("is each attempt's own, an abort's too, and alters no run", async () => {
    const s = withTasks(work, failing);
    for (const flags of [["--reason", "CHG-1"], ["--reason", "CHG-2"], []]) (await s.job(...flags)).exits(1);
    expect((await s.with("abort", "--yes", "--reason", "INC-3")).exits(0).text).toContain("Its reason: CHG-2");
    const [{ attempts }] = (await s.with("history", "--json")).json.runs;
    expect(attempts.map(({ reason }) => reason)).toEqual(["CHG-1", "CHG-2", undefined, "INC-3"]);
  });

  it("is told to whoever finds the lock held", async () => {
    const s = scenario();
    let second: Promise<Command> | undefined;
    const compete = atStep("cp1", "kubeadm_upgrade", () => (second = s.upgrade()));
    s.world.scriptShell([{ match: "slow", seconds: 600 }]);
    const hook = s.write("hook.yml", { kuberoll_before_drain: [{ shell: "slow" }] });
    (await s.upgrade(`--reason CHG-1 -e @${hook}`, compete)).exits(0);
    expect((await second)?.exits(4).text).toContain("Reason: CHG-1");
  });

  it("is no part of a saved plan", async () => {
    const s = scenario();
    const plan = join(s.directory, "plan.json");
    (await s.plan(`--out ${plan}`)).exits(0);
    (await s.run(`upgrade --plan ${plan} --yes --reason CHG-1`)).exits(0);
    expect((await s.run("history")).text).toContain("Reason CHG-1");
  });

  it.each([
    [" ", "--reason is empty"],
    ["x".repeat(501), "501 characters"],
  ])("is refused when empty or too long", async (reason, words) => {
    const s = withTasks(work, failing);
    for (const command of [await s.job("--reason", reason), await s.with("abort", "--yes", "--reason", reason)])
      expect(command.exits(2).text).toContain(words);
    expect(s.calls).toEqual([]);
  });

  it("can be given, and the history read, from code", async () => {
    const { world } = scenario();
    const inventory = await inventoryFromText("cp1\nw1\nw2\n[all:vars]\nansible_connection=fake");
    const site = await openSite(inventory, { backends: [world.backend()] });
    const request = { playbook: loadPlaybook("reboot"), backupDir: "backups" };
    await expect(execute(site, { ...request, reason: "" }, { emit() {} })).rejects.toThrow("is empty");
    await execute(site, { ...request, reason: "CHG-1" }, { emit() {} });
    expect((await listHistory(site)).runs).toMatchObject([{ playbook: "reboot", attempts: [{ reason: "CHG-1" }] }]);
    await site.close();
  });
});

describe("what was run on each host", () => {
  it("has an upgrade's commands, which are those that its plan foresaw", async () => {
    const s = scenario();
    const { steps } = (await s.plan("-v")).json;
    const command = (await s.upgrade()).exits(0);
    for (const where of ["cp1", "w1"]) {
      const foreseen = steps.flatMap(({ host, commands }) => (host === where && commands) || []);
      expect(foreseen.length).toBeGreaterThan(3);
      for (const line of foreseen) expect(actionsOf(command, where).join("\n")).toContain(line);
      expect(actionsOf(command, where)).toContain("systemctl daemon-reload; systemctl restart kubelet");
    }
    expect(fileOf(command, "run.log")).toMatch(/Z \[cp1\] +\$ \S+kubeadm upgrade apply v1.33.4 --yes/);
    expect(fileOf(command, "report.html")).toMatch(/What was run on each host.*<summary>cp1: .*kubeadm upgrade apply/s);
  });

  it("has commands, files by path, services and reboots, on the host that they are for", async () => {
    const s = withTasks([
      { shell: "echo <b>\nfix {{ item }} {{ inventory_hostname }}", loop: ["a", "b"] },
      { command: { argv: ["tool", "two words"], stdin: "private", chdir: "/srv" }, environment: { A: "private" } },
      { copy: { dest: "/etc/motd", content: "private" } },
      { service: { name: "containerd", state: "reloaded" } },
      { shell: "never", when: "false" },
      { shell: "tell", delegate_to: "localhost" },
      { shell: "ask", delegate_to: "cp1" },
    ]);
    const command = (await s.job()).exits(0);
    expect(["w1", "localhost", "cp1"].map((host) => actionsOf(command, host))).toEqual([
      [
        "echo <b>; fix a w1",
        "echo <b>; fix b w1",
        "tool 'two words'",
        "Write /etc/motd",
        "Reload the service containerd",
      ],
      ["tell"],
      ["ask"],
    ]);
    const [log, report] = [fileOf(command, "run.log"), fileOf(command, "report.html")];
    expect(log).toContain("Run a command in /srv");
    expect(report).toContain("<pre>echo &lt;b&gt;\nfix a w1</pre>");
    expect(log + report).not.toContain("private");
    expect(actionsOf(await s.run("run reboot --yes --json"), "w2")).toEqual(["systemctl reboot"]);
  });

  it("shows no variable's value, no credential, and nothing under no_log", async () => {
    const s = withTasks(
      [
        { shell: "login {{ key }} {{ key | upper }}" },
        { shell: "login {{ item }}", loop: ["{{ key }}"] },
        { shell: "get -H 'Authorization: Bearer zebra1' --token zebra2 PASSWORD=zebra3 https://a:zebra4@x --force" },
        { shell: "login zebra5", no_log: true },
        { copy: { dest: "/etc/zebra6", content: "x" }, name: "Write", no_log: true },
      ],
      { vars: { key: "zebra0" } },
    );
    const command = (await s.job()).exits(0);
    expect(actionsOf(command, "w1")).toEqual([
      "login {{ key }} {{ key | upper }}",
      "login {{ item }}",
      "get -H 'Authorization: Bearer ***' --token *** PASSWORD=*** https://***@x --force",
      "Hidden by no_log",
      "Hidden by no_log",
    ]);
    expect(command.text + fileOf(command, "run.log") + fileOf(command, "report.html")).not.toMatch(/zebra/i);
  });

  it("tells once of a command that was sent twice, or that a resumed run picks up", async () => {
    const s = withTasks([{ shell: "slow" }], { shell: [{ match: "slow", seconds: 600 }] });
    const verdicts = ["drop", "kill"] as const;
    let sent = 0;
    s.intercept(({ method, phase }) => (method === "startJob" && phase === "after" ? verdicts[sent++] : undefined));
    expect(actionsOf((await s.job()).exits(KILLED), "w1")).toEqual(["slow"]);
    expect(actionsOf((await s.job()).exits(0), "w1")).toEqual(["Pick up what an earlier attempt started"]);
  });
});

describe("history", () => {
  it("changes nothing, and works with the API down and a control plane away", async () => {
    const s = scenario({ hosts: "cp1 cp2 cp3 w1 w2" });
    expect((await s.run("history")).exits(0).stdout).toBe("No run is on record for this cluster.\n");
    (await s.upgrade()).exits(0);
    const { runs } = (await s.run("history --json")).json;
    s.world.die("cp3");
    s.world.writeFile("cp2", "/etc/kubernetes/manifests/etcd.yaml", undefined);
    await s.world.advance(60_000);
    expect((await s.run("status --json")).json.api.reachable).toBe(false);
    s.calls.length = 0;
    expect((await s.run("history --json")).exits(0).json).toMatchObject({ format: 1, unreached: ["cp3"], runs });
    expect([runs[0].path, s.writes()]).toEqual([[NEW], []]);
    s.world.die("cp2");
    expect((await s.run("history")).exits(3).text).toContain("majority of 3 control planes");
    s.world.die("cp1");
    expect((await s.run("history")).exits(3).text).toContain("No control plane could be reached");
    (await s.run("history --limit w1")).exits(2);
  });

  it("shows the last 20 runs, and all with --verbose", async () => {
    const s = withTasks([{ shell: "work" }]);
    for (let at = 1; at <= 21; at++) await s.job("--reason", `CHG-${at}.`);
    const history = (await s.with("history", "--json")).json;
    const shown = (verbose: boolean) => formatHistory(history, { color: false, width: 80 }, { verbose });
    expect(shown(false)).toMatch(/^… 1 earlier run .*CHG-2\..*CHG-21\./s);
    expect([shown(false).includes("CHG-1."), shown(true).includes("CHG-1.")]).toEqual([false, true]);
  });
});
