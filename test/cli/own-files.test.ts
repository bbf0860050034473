import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { quote } from "../../src/util/shell.js";
import { scenario } from "../support/scenario.js";

describe("a file that the command reads", () => {
  it.each([
    ["plan --to 1.33.4 --out", "hosts.yml"],
    ["plan --to 1.33.4 --out", "link"],
    ["plan --to 1.33.4 --out", "group_vars/all.yml"],
    ["upgrade --yes --to 1.33.4 --report", "hosts.yml"],
    ["rehearse --to 1.33.4 --report", "hosts.yml"],
  ])("is not overwritten by %s %s", async (line, name) => {
    const s = scenario();
    mkdirSync(join(s.directory, "group_vars"));
    s.write("group_vars/all.yml", { a: 1 });
    symlinkSync("hosts.yml", join(s.directory, "link"));
    const path = join(s.directory, name);
    const before = readFileSync(path, "utf8");
    expect((await s.run(`${line} ${path}`)).exits(2).text).toContain("would overwrite a file that this command reads");
    expect([readFileSync(path, "utf8"), s.writes()]).toEqual([before, []]);
  });
});

it("makes a report private that was not", async () => {
  const s = scenario({ hosts: "cp1" });
  const report = s.write("report.html", "last month's");
  chmodSync(report, 0o644);
  (await s.upgrade(`--report ${report}`)).exits(0);
  expect([statSync(report).mode & 0o777, readFileSync(report, "utf8")]).toEqual([0o600, expect.stringMatching(/^<!/)]);
});

it.each(["abort --yes --limit w1", "run reboot --yes --keep-edits"])("refuses the idle flag in %s", async (line) => {
  expect((await scenario().run(line)).exits(2).text).toContain("has no meaning");
});

describe.runIf(existsSync("/proc/self"))("the process", () => {
  /** Runs a line of bash in which `k` is kuberoll on a fake cluster. One that hangs gets code 124 or 137. */
  function shell(line: string) {
    const { directory } = scenario();
    const k = `timeout -k 1 60 ${quote(process.execPath)} --import tsx src/cli/main.ts "$@" -i ${quote(directory)}/hosts.yml`;
    const env = { PATH: process.env.PATH, HOME: directory };
    return spawnSync("bash", ["-o", "pipefail", "-c", `k() { ${k}; }; ${line}`], { env, encoding: "utf8" });
  }

  it("fails when its output cannot be written", () => {
    expect(shell("k plan --to 1.33.4 --json >/dev/full")).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("its output could not be written: ENOSPC"),
    });
  });

  it("refuses a folder that cannot be made", () => {
    expect(shell("k upgrade --to 1.33.4 --yes --output-dir /proc/x")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("cannot be written"),
    });
  });

  it("stops watching when its reader has gone", () => {
    expect(shell("k status --watch | { head -1; timeout 3 cat >/dev/null; :; }").status).toBe(0);
  });
});
