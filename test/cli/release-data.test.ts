import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { builtInReleases } from "../../src/kube/releases/load.js";
import { atStep, NEW, scenario } from "../support/scenario.js";

function fileOf(s, content) {
  const path = join(s.directory, "releases.json");
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
  return path;
}

const data = builtInReleases();

it("plans by the file, which may hold keys and minors that this kuberoll does not know", async () => {
  const s = scenario();
  const older = { ...data, minors: data.minors.filter(({ minor }) => minor < 33) };
  const blocked = (await s.plan(`--release-data ${fileOf(s, older)}`)).exits(3);
  expect(blocked.json.findings.find(({ id }) => id === "version-unknown").fix).toContain("--release-data");

  const newer = {
    ...older,
    more: 1,
    minors: [...older.minors, { minor: 33, more: 1, removedFlags: { other: ["x"] } }],
  };
  const saved = `\uFEFF${JSON.stringify(newer, null, 2).replaceAll("\n", "\r\n")}`;
  (await s.plan(`--release-data ${fileOf(s, saved)}`)).exits(0);
});

it("goes with a saved plan, a rehearsal and the command that resumes", async () => {
  const s = scenario();
  const flag = `--release-data ${fileOf(s, data)}`;
  const plan = join(s.directory, "plan.json");
  (await s.plan(`${flag} --out ${plan}`)).exits(0);
  (await s.run(`rehearse --plan ${plan} ${flag}`)).exits(0);
  const killed = atStep("w1", "drain", (command) => command.kill());
  await s.run(`upgrade --plan ${plan} ${flag} --yes --json`, killed);
  expect((await s.run(`status ${flag} --json`)).stdout).toContain(flag);
});

it("is not overwritten by --out", async () => {
  const s = scenario();
  const path = fileOf(s, data);
  (await s.plan(`--release-data ${path} --out ${path}`)).exits(2);
  expect(JSON.parse(readFileSync(path, "utf8")).asOf).toBe(data.asOf);
});

it.each([
  ["token: hunter2", "releases.json: not release data: it is not JSON"],
  ['{\n"format": 1,\n}', "releases.json:3: not release data"],
  [[], "it has no `format`"],
  [{ ...data, format: 2 }, "Update kuberoll"],
  [{ ...data, asOf: "May" }, "asOf: expected a date"],
  [{ ...data, minors: [{ minor: 24, lockedGates: { A: "yes" } }] }, "minors[0].lockedGates.A"],
  [{ ...data, minors: [{ minor: 24, containerd: "1.6" }] }, "minors[0].containerd: expected a version"],
  [{ ...data, minors: [{ minor: 24 }, { minor: 26 }] }, "with none left out"],
])("refuses bad file %#", async (content, message) => {
  const s = scenario();
  const { text } = (await s.run(`plan --to ${NEW} --release-data ${fileOf(s, content)}`)).exits(2);
  expect(text).toContain(message);
  expect(text).not.toContain("hunter2");
  expect(s.calls).toEqual([]);
});
