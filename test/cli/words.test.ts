import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { paint } from "../../src/cli/view/line.js";
import { runLines } from "../../src/cli/view/run-status.js";
import { replayJournal } from "../../src/survey/journal.js";
import { runStatusOf } from "../../src/survey/status.js";
import { NEW, OLD, scenario } from "../support/scenario.js";

describe("a task without a name", () => {
  it.each([
    [{ service: { name: "chronyd", state: "restarted" } }, "Restart the service chronyd"],
    [{ service: { name: "ntp", state: "stopped", enabled: false } }, "Stop the service ntp, and disable it at boot"],
    [{ service: { name: "ntp", enabled: true } }, "Enable the service ntp at boot"],
    [{ shell: "set -e\nlogin --password hunter2" }, "Run a shell script: login …"],
    [{ shell: "TOKEN=hunter2 login" }, "Run a shell script"],
    [{ shell: "login hunter2", no_log: true }, "Run a shell script"],
    [{ command: "uptime" }, "Run uptime"],
    [{ copy: { dest: "/etc/motd", content: "hi" } }, "Write /etc/motd"],
    [{ wait_for: { port: 22 } }, "Wait for port 22 of 127.0.0.1 to open"],
    [{ pause: { seconds: 30 } }, "Pause for 30s"],
    [{ name: "Mine", command: "uptime" }, "Mine"],
  ])("%j is shown as %s", async (task, name) => {
    const s = scenario();
    const playbook = s.write("site.yml", [{ hosts: "w1", tasks: [task] }]);
    expect((await s.run(`run ${playbook} --dry-run --json`)).exits(0).json.steps).toMatchObject([{ name }]);
  });

  it("keeps its step's summary as its name in the journal", async () => {
    const s = scenario({ shell: [{ match: "false", code: 1 }] });
    const tasks = [{ service: { name: "chronyd", state: "restarted" } }, { command: "false" }];
    (await s.run(`run ${s.write("site.yml", [{ hosts: "w1", tasks }])} --yes`)).exits(1);
    expect(JSON.stringify(s.calls.filter(({ method }) => method === "writeJournal").map(({ args }) => args))).toContain(
      "task:Control a service#1",
    );
  });
});

it("shows a run_once task as run on one host, and gives its result to all", async () => {
  const s = scenario({ shell: [{ match: "token", stdout: "t" }] });
  const tasks = [
    { name: "Once", command: "token", run_once: true, register: "got", changed_when: false },
    { name: "Each", command: "uptime", when: "got.stdout == 't' and got is not skipped" },
  ];
  const playbook = s.write("site.yml", [{ hosts: "w1,w2", tasks }]);
  expect((await s.run(`run ${playbook} --dry-run`)).text).toContain("Once on one host of each batch");
  const { events } = (await s.run(`run ${playbook} --yes --json`)).exits(0);
  const ends = events.filter(({ type }) => type === "step-finished").map((it) => `${it.name} ${it.host} ${it.outcome}`);
  expect(ends.toSorted()).toEqual(["Each w1 changed", "Each w2 changed", "Once w1 ok", "Once w2 skipped"]);
});

it("sums the plan up directly above the question, and only there", async () => {
  const s = scenario();
  const { stdout } = (await s.run(`upgrade --to ${NEW}`, { answers: ["n"] })).exits(130);
  expect(stdout.trimEnd().split("\n\n").at(-1)).toMatch(
    new RegExp(
      `Kubernetes v${OLD} → v${NEW}.*Order +cp1, w1, w2\n +Downtime +the API.*3 of 3 nodes change.*about`,
      "s",
    ),
  );
  expect((await s.run(`upgrade --to ${NEW} --yes`)).exits(0).stdout).not.toContain("In all");
});

it("logs what a wait was for", async () => {
  const { home } = (await scenario().upgrade()).exits(0);
  const log = readdirSync(home, { recursive: true, encoding: "utf8" }).find((name) => name.endsWith("run.log"));
  const waits = readFileSync(join(home, log), "utf8").match(/ waited .*/g);
  expect(waits.filter((line) => !/^ waited [\w. ]+ for \S/.test(line))).toEqual([]);
});

it("status claims no time left once the work under way has outrun its estimate", async () => {
  const s = scenario({
    shell: [{ match: "slow", host: "w2", seconds: 3000 }],
    vars: { kuberoll_after_drain: [{ command: "slow" }] },
  });
  const seen: string[] = [];
  const lines: string[] = [];
  s.intercept(({ host, method, args, phase }) => {
    if (method === "writeJournal" && phase === "before") lines.push(...args[1]);
    if (host === "w2" && method === "jobStatus") {
      const status = runStatusOf({ lock: { record: {} }, unfinished: replayJournal([lines]) }, s.world.now);
      seen.push(
        runLines(status)
          .map((line) => paint(line, false))
          .join(),
      );
    }
    return undefined;
  });
  (await s.run("run reboot --yes")).exits(0);
  expect([seen[0], seen.at(-1)]).toEqual([
    expect.stringMatching(/about \dm left/),
    expect.stringContaining("time left unknown"),
  ]);
});
