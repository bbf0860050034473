import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { atStep, type Command, scenario } from "../support/scenario.js";

const TOKEN = "hvs.EXAMPLE-TOKEN-123456";
const read = (more = {}) => ({ shell: "vault read", register: "token", ...more });
const use = (more = {}) => ({ shell: "login {{ token.stdout }}", ...more });
const vault = { match: "vault read", stdout: TOKEN };
const scripts = (s) => s.truth.shellRuns.map(({ host, script }) => `${host}: ${script}`);
const journaled = (s) =>
  JSON.stringify(s.calls.filter(({ method }) => method === "writeJournal").map(({ args }) => args));

/** All that a command printed, and its log and report. */
function shown({ text, home }: Command): string {
  const files = readdirSync(home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return [text, ...files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), "utf8"))].join("\n");
}

function withHooks(vars: object, shell: object[] = [vault]) {
  return scenario({ groups: { storage: { hosts: "w1", vars } }, shell });
}

describe("registered output", () => {
  it("is neither shown nor logged, while other output is", async () => {
    const s = withHooks({ kuberoll_before_drain: [read(), { shell: "uptime" }] }, [
      vault,
      { match: "uptime", stdout: "up 3 days" },
    ]);
    const text = shown((await s.run("run reboot --yes --json")).exits(0));
    expect(text).toContain("up 3 days");
    expect(text).not.toContain(TOKEN);
  });

  it("stays hidden when its task fails, which shows its errors", async () => {
    const s = withHooks({ kuberoll_before_drain: [read()] }, [{ ...vault, stderr: "lease not renewed", code: 2 }]);
    const text = shown((await s.run("run reboot --yes --json")).exits(1));
    expect(text).toContain("lease not renewed");
    expect(text).not.toContain(TOKEN);
  });

  it("stays hidden when a later task prints a part of it", async () => {
    const s = withHooks(
      { key: "{{ (token.stdout | from_json).key }}", kuberoll_before_drain: [read(), { shell: "login {{ key }}" }] },
      [
        { ...vault, stdout: JSON.stringify({ key: TOKEN }) },
        { match: "login", stderr: `${TOKEN} was refused`, code: 1 },
      ],
    );
    const text = shown((await s.run("run reboot --yes --json")).exits(1));
    expect(text).toContain("******** was refused");
    expect(text).not.toContain(TOKEN);
  });
});

describe("no_log", () => {
  it("keeps a result from the output, the journal and the host's disk, and hands it to later tasks", async () => {
    const s = withHooks({ kuberoll_before_drain: [read({ no_log: true }), use({ no_log: true })] });
    const command = (await s.run("run reboot --yes --json")).exits(0);
    expect(scripts(s)).toEqual(["w1: vault read", `w1: login ${TOKEN}`]);
    expect(journaled(s)).toContain("kuberoll_before_drain");
    expect(shown(command) + journaled(s)).not.toContain(TOKEN);
    expect(s.writes().filter((write) => write === "w1 removeJob")).toHaveLength(2);
  });

  it("hides a task's arguments from the plan, from its waits and from its failure", async () => {
    const s = withHooks({ kuberoll_before_drain: [{ wait_for: { path: `/run/${TOKEN}`, timeout: 5 }, no_log: true }] });
    const command = (await s.run("run reboot --yes --json")).exits(1);
    expect(command.summary.failure.message).toContain("no_log hides why");
    expect(shown(command)).not.toContain(TOKEN);
  });

  it.each(["kuberoll_before_drain", "kuberoll_before_run"])(
    "in %s is repeated by a resumed run that still needs the result",
    async (hook) => {
      const s = withHooks({ [hook]: [read({ no_log: true }), { shell: "once" }], kuberoll_after_uncordon: [use()] });
      await s.upgrade(
        "",
        atStep("w1", "settle", (command) => command.kill()),
      );
      (await s.upgrade()).exits(0);
      expect(scripts(s)).toEqual(["w1: vault read", "w1: once", "w1: vault read", `w1: login ${TOKEN}`]);
      expect(journaled(s)).not.toContain(TOKEN);
      s.expectUpgraded();
    },
  );

  it("is not repeated once nothing needs its result", async () => {
    const s = scenario({ vars: { kuberoll_before_drain: [read({ no_log: true }), use()] }, shell: [vault] });
    await s.upgrade(
      "",
      atStep("w1", "settle", (command) => command.kill()),
    );
    (await s.upgrade()).exits(0);
    expect(scripts(s).filter((line) => line.includes("vault"))).toEqual(
      ["cp1", "w1", "w2"].map((host) => `${host}: vault read`),
    );
  });

  it("on localhost is repeated for a node that reads it from hostvars", async () => {
    const s = scenario({ shell: [vault, { match: "login", host: "w2", code: 1, times: 1 }] });
    const book = s.write("book.yml", [
      { hosts: "localhost", no_log: true, tasks: [read()] },
      { hosts: "kuberoll_workers", serial: 1, tasks: [{ shell: "login {{ hostvars.localhost.token.stdout }}" }] },
    ]);
    (await s.run(`run ${book} --yes`)).exits(1);
    (await s.run(`run ${book} --yes`)).exits(0);
    expect(scripts(s).slice(3)).toEqual(["localhost: vault read", `w2: login ${TOKEN}`]);
  });
});
