import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { inventoryFromText, loadInventory } from "../../../src/ansible/inventory/load.js";
import type { Inventory, InventoryHost } from "../../../src/ansible/inventory/types.js";
import { checkDrift } from "../../../src/checks/drift/check.js";
import { runChecks } from "../../../src/checks/index.js";
import { type FakeSession, fakeBackend } from "../../../src/drivers/fake/index.js";
import { builtInReleases } from "../../../src/kube/releases/load.js";
import { readDrift } from "../../../src/survey/read-drift.js";
import { imagesOnPath, ReleaseFinder, readTarget } from "../../../src/survey/read-target.js";
import { readSettings } from "../../../src/survey/settings.js";
import { surveyCluster } from "../../../src/survey/survey.js";
import { InputError } from "../../../src/util/errors.js";
import { kubeadmJob, setUp, stage, TARGET } from "./support.js";

const folder = mkdtempSync(join(tmpdir(), "kuberoll-fake-"));
afterAll(() => rmSync(folder, { recursive: true }));

async function siteOf(inventory: Inventory) {
  const { clock, admin, host, close } = (await fakeBackend.open({ inventory })) as FakeSession;
  return {
    inventory,
    clock,
    admin,
    releases: builtInReleases(),
    close,
    host: (name: string) => host({ name } as InventoryHost),
  };
}

const open = (vars = "", hosts = "a\nb\nc") =>
  siteOf(inventoryFromText(`${hosts}\n[all:vars]\nansible_connection=fake\n${vars}\n`));
const demo = async () =>
  siteOf(await loadInventory({ sources: ["inventories/demo"], extraVars: ["fake_speed=0"], env: {} }));

test.for([
  ["the default cluster", () => open()],
  ["the demo", demo],
] as const)("%s has nothing wrong with it", async ([, openSite]) => {
  const site = await openSite();
  const survey = await surveyCluster(site);
  const { members } = survey;
  survey.drift = await readDrift(survey, members, site.host);
  const finder = new ReleaseFinder(
    site,
    () => ({ kind: "pushed" }),
    () => Promise.reject(),
  );
  const target = await readTarget(site, finder, survey, members, [TARGET], imagesOnPath(survey, [TARGET]));
  const settingsOf = () => readSettings((site.inventory.hosts[0] as InventoryHost).vars);
  const input = { survey, target, path: [TARGET], changing: members, draining: members, settingsOf };
  const findings = [...runChecks(input).findings, ...checkDrift(input, { keepEdits: false })];
  expect(findings.filter(({ severity }) => severity !== "info")).toEqual([]);
});

test("a surveyed cluster can be copied and upgraded", async () => {
  const objects = (await surveyCluster(await demo())).cluster.value;
  const { truth, upgrade, world } = setUp({ objects: JSON.parse(JSON.stringify(objects)) });
  expect(
    truth
      .pods()
      .map((pod) => pod.metadata.name)
      .sort(),
  ).toEqual(objects?.pods.map((pod) => pod.metadata.name).sort());
  await upgrade();
  await world.advance(60_000);
  expect(truth.hosts().map(({ kubelet }) => kubelet)).toEqual(Array(8).fill(TARGET));
  expect([truth.pods().length, truth.readyPods("StatefulSet shop/db")]).toEqual([objects?.pods.length, 3]);
});

test("variables shape the hosts", async () => {
  const { host } = await open(
    "",
    "lb fake_kubelet=false\na\nb fake_version=1.31.4 fake_install=dnf\nc fake_unreachable=yes",
  );
  expect((await host("lb").facts()).node).toBeUndefined();
  expect((await host("a").facts()).node?.isControlPlane).toBe(true);
  expect((await host("b").facts()).node).toMatchObject({ versions: { kubelet: "1.31.4" }, install: { kind: "dnf" } });
  await expect(host("c").facts()).rejects.toMatchObject({ fault: "unreachable" });
});

test.for(["fake_version=banana", "fake_speed=-1", 'fake_workloads=[{"name": "a/b", "nodes": ["z"]}]'])(
  "%s is refused with its line",
  async (line) => {
    await expect(open(line)).rejects.toThrow(new RegExp(`^inventory:6: ${line.split("=")[0]}`));
  },
);

test("a job goes on from the state file of a process that never closed it", async () => {
  const path = join(folder, "resume.json");
  const first = await open(`fake_state=${path}`);
  await stage(first.host("a"));
  await first.host("a").startJob("up", kubeadmJob("apply"));
  const saved = readFileSync(path, "utf8");
  const second = await open(`fake_state=${path}`);
  expect(await second.host("a").jobStatus("up", 600_000)).toMatchObject({ code: 0 });
  await second.close();
  expect(readFileSync(path, "utf8")).toBe(saved);
});

test.for(["", "[]", '{"format":2}', '{"format":1,"world":{}}'])(
  "a state file holding %j is bad input",
  async (text) => {
    const path = join(folder, "broken.json");
    writeFileSync(path, text);
    await expect(open(`fake_state=${path}`)).rejects.toBeInstanceOf(InputError);
  },
);
