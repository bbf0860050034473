import { expect, it } from "vitest";
import { z } from "zod";
import { allSteps } from "../../src/steps/index.js";
import { defineStep } from "../../src/steps/step.js";
import { playEntry } from "../../src/survey/journal-entries.js";
import { KILLED, scenario } from "../support/scenario.js";

const FILE = "/etc/containerd/config.toml";
const BEFORE = playEntry<string>("runtime-config");

/** All that a new disruptive step takes. */
const retune = defineStep({
  name: "retune",
  summary: "Retune the runtime",
  args: z.strictObject({}),
  role: "task",
  effect: "disturbs-node",
  async apply({ host, journal }) {
    await journal.remember(BEFORE, async () => (await host.readFile(FILE))?.content ?? "");
    await host.writeFile(FILE, "new");
    await host.restartKubelet();
    return { changed: true };
  },
  recover: async ({ host }) => host.controlService("kubelet", "start"),
  async abort({ host, journal }) {
    const before = journal.get(BEFORE);
    if (before !== undefined) await host.writeFile(FILE, before);
  },
});
(allSteps as Map<string, unknown>).set(retune.name, retune);

const AROUND = [{ cordon: null }, { drain: null }, { retune: null }, { uncordon: null }];

function cluster(tasks: object[] = AROUND, hosts = "kuberoll_workers") {
  const names = ["cp1", "cp2", "cp3", "w1", "w2"];
  const s = scenario({
    hosts: names.join(" "),
    of: Object.fromEntries(names.map((name) => [name, { files: { [FILE]: "old" } }])),
  });
  const command = `run ${s.write("retune.yml", [{ hosts, tasks }])} --yes --json`;
  const configs = () => ["w1", "w2"].map((name) => s.truth.file(name, FILE));
  async function killMidway() {
    const stop = s.intercept(({ method, phase }) =>
      method === "restartKubelet" && phase === "before" ? "kill" : undefined,
    );
    (await s.run(command)).exits(KILLED);
    stop();
    expect([configs(), s.cordoned()]).toEqual([["new", "old"], ["w1"]]);
  }
  return { ...s, command, configs, killMidway };
}

it("takes one host at a time, though its play has no serial and no cordon", async () => {
  const s = cluster([{ retune: null }], "all");
  const { events } = (await s.run(s.command)).exits(0);
  const order = events.filter(({ type }) => /^host-/.test(type)).map(({ host }) => host);
  expect(order).toEqual(["cp1", "cp2", "cp3", "w1", "w2"].flatMap((name) => [name, name]));
});

it("keeps the node that it has broken cordoned, and takes no other", async () => {
  const s = cluster();
  s.world.sickenAtRestart("w1", "no-pods");
  (await s.run(s.command)).exits(1);
  expect([s.configs(), s.cordoned()]).toEqual([["new", "old"], ["w1"]]);
});

it("finishes its node on Ctrl-C", async () => {
  const s = cluster();
  const command = s.start(s.command);
  s.when(
    () => s.configs()[0] === "new",
    () => command.signal(),
  );
  (await command.done).exits(130);
  expect([s.configs(), s.cordoned()]).toEqual([["new", "old"], []]);
});

it("is recovered and resumed after a kill", async () => {
  const s = cluster();
  await s.killMidway();
  (await s.run(s.command)).exits(0);
  expect(s.writes().filter((call) => call.endsWith("controlService"))).toEqual(["w1 controlService"]);
  expect([s.configs(), s.cordoned(), s.marks()]).toEqual([["new", "new"], [], []]);
});

it("is undone by abort, from its own journal entry", async () => {
  const s = cluster();
  await s.killMidway();
  (await s.run("abort --yes")).exits(0);
  expect([s.configs(), s.cordoned(), s.marks()]).toEqual([["old", "old"], [], []]);
});

it("leaves its node cordoned on a later failure, if the uncordon that would have judged it was skipped", async () => {
  const s = cluster([...AROUND.slice(0, 3), { uncordon: null, when: "false" }, { shell: "true", failed_when: "true" }]);
  (await s.run(s.command)).exits(1);
  expect(s.cordoned()).toEqual(["w1"]);
});
