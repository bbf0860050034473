import { expect, test } from "vitest";
import { atStep, KILLED, scenario } from "../../support/scenario.js";
import { backedUp } from "./support.js";

const BACKUP = "run backup --yes --json";
const saved = ({ summary }) => summary.backups.map(({ kind, host }) => `${kind} ${host}`).sort();

test("saves one snapshot and each control plane's files, and changes nothing", async () => {
  const { run, writes } = scenario({ hosts: "cp1 cp2 cp3 w1" });
  const command = (await run(BACKUP)).exits(0);
  expect(saved(command)).toEqual(["config cp1", "config cp2", "config cp3", "etcd cp1"]);
  expect([command.findings("warning"), command.findings("info")]).toEqual([[], []]);
  expect(writes().filter((it) => !/Lock|History|saveFile/.test(it))).toEqual([]);
});

test.each(["run backup --yes", "upgrade --to 1.33.4 --yes"])("%s ends with a command that restores", async (line) => {
  const { run } = scenario();
  const [, again = ""] =
    (await run(line)).exits(0).stdout.match(/^ +kuberoll (run restore .*) -i \S+hosts.yml$/m) ?? [];
  (await run(`${again} --yes`)).exits(0);
});

test("offers no restore of an external etcd", async () => {
  const command = (await scenario({ externalEtcd: true }).run(BACKUP)).exits(0);
  expect(saved(command)).toEqual(["config cp1", "etcd cp1"]);
  expect(command.text).not.toContain("run restore");
});

test("goes on without a dead control plane and a dead worker, and says so", async () => {
  const { run, world } = scenario({ hosts: "cp1 cp2 cp3 w1" });
  for (const host of ["cp1", "w1"]) world.die(host);
  const command = (await run(BACKUP)).exits(0);
  expect(saved(command)).toEqual(["config cp2", "config cp3", "etcd cp2"]);
  expect(command.summary.notes).toEqual(["Nothing was saved from cp1 and w1: no answer."]);
});

test("takes the last member's data when the quorum is lost, and nothing when no member answers", async () => {
  const { run, world } = scenario({ hosts: "cp1 cp2 cp3 w1" });
  for (const host of ["cp1", "cp2"]) world.destroyEtcdData(host);
  const command = (await run(BACKUP)).exits(0);
  expect(saved(command)).toContain("etcd cp3");
  expect(command.text).toContain("may lack the latest changes");
  world.destroyEtcdData("cp3");
  expect((await run(BACKUP)).exits(3).findings()).toEqual(["etcd-unhealthy cluster"]);
});

test("fails on a snapshot that no restore would take, and does not list it", async () => {
  const cluster = await backedUp({ hosts: "cp1 w1" });
  cluster.alter({ nodes: [] });
  async function* etcdSnapshot() {
    yield cluster.fileAt("/etcd.db");
  }
  const command = (await cluster.run(BACKUP, { alter: () => ({ etcdSnapshot }) })).exits(1);
  expect(command.summary.failure.details[0]).toContain("no Node");
  expect(saved(command)).toEqual(["config cp1"]);
  expect(command.text).not.toContain("abort");
});

test("leaves an unfinished upgrade as it is", async () => {
  const { run, upgrade, cordoned, expectUpgraded } = scenario({ vars: { kuberoll_after_run: [{ shell: "true" }] } });
  const kill = atStep("w1", "install_kubelet", (command) => command.kill());
  (await upgrade("", kill)).exits(KILLED);
  expect((await run(BACKUP)).exits(0).findings("info")).toEqual(["unfinished-run cluster"]);
  expect(cordoned()).toEqual(["w1"]);
  const resumed = (await upgrade()).exits(0);
  expect(resumed.events.find(({ plan }) => plan).plan.resumes).toBeDefined();
  expectUpgraded();
});
