import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { loadPlaybook } from "../../src/index.js";
import { editConfig } from "../support/releases.js";
import { atStep, KILLED, NEW, OLD, scenario } from "../support/scenario.js";

const FAR = "1.34.3";
const CONFIG = "/var/lib/kubelet/config.yaml";
const minors = (versions: string[]) => versions.map((version) => version.slice(0, 4));
const drainsOf = ({ events }, host: string) =>
  minors(
    events
      .filter((it) => it.type === "step-started" && it.step === "drain" && it.host === host)
      .map((it) => it.version),
  );
const kubeadmsOn = (s, host: string) =>
  minors(
    s.calls
      .filter((it) => it.host === host && it.method === "startJob" && it.args[1].kind === "kubeadm-upgrade")
      .map(({ args }) => args[1].version),
  );

/** Makes the host's kubelet refuse from its nth question on. */
function refusing(host: string, from: number) {
  let asked = 0;
  const refusal = { code: 1, output: "Error: no such gate" };
  return {
    alter: (it) =>
      it.name === host && {
        askInstalledKubelet: async (question) => (++asked >= from ? refusal : it.askInstalledKubelet(question)),
      },
  };
}

describe("a path of several minors", () => {
  it("drains each node once, and gives it every minor's kubeadm, with a backup before each", async () => {
    const s = scenario({ hosts: "cp1 cp2 cp3 w1 w2" });
    const run = (await s.upgrade("--to 1.35")).exits(0);
    for (const { name } of s.truth.hosts())
      expect([name, drainsOf(run, name), kubeadmsOn(s, name)]).toEqual([name, ["1.35"], ["1.33", "1.34", "1.35"]]);
    expect(run.summary.backups.filter(({ kind }) => kind === "etcd")).toHaveLength(3);
    s.expectUpgraded("1.35.2");
  });

  it("leaves only the newest of kubeadm's copies of etcd's data, and names the others", async () => {
    const old = "/etc/kubernetes/tmp/kubeadm-backup-etcd-2024-03-01-10-00-00";
    const s = scenario({ of: { cp1: { files: { [`${old}/etcd/member/snap/db`]: "data" } } } });
    const { events } = (await s.upgrade(`--to ${FAR}`)).exits(0);
    const removed = events.flatMap(({ message }) => message?.match(/^Removed (\S+) \(4 B\)/)?.[1] ?? []);
    expect(removed).toEqual([old, expect.stringContaining("kubeadm-backup-etcd-2026-")]);
    expect(s.truth.file("cp1", `${old}/etcd/member/snap/db`)).toBeUndefined();
  });

  it("runs a worker's kubeadm while the control plane is at that minor, and leaves its kubelet able to restart", async () => {
    const s = scenario();
    const seen: string[][] = [];
    const onEvent = ({ type, step, host }) => {
      if (type !== "step-finished" || step !== "kubeadm_upgrade" || host !== "w1" || s.cordoned().length > 0) return;
      s.world.restartKubelet("w1");
      seen.push(minors([s.truth.configuredVersion, s.kubelets().w1]));
    };
    (await s.upgrade("--to 1.35", { onEvent })).exits(0);
    expect(seen).toEqual([
      ["1.33", "1.32"],
      ["1.34", "1.32"],
    ]);
  });

  it("stops each kubelet where it would fall more than three minors behind", async () => {
    const s = scenario({ of: { w2: { version: "1.31.4" } } });
    const run = (await s.upgrade("--to 1.37")).exits(0);
    expect(["cp1", "w1", "w2"].map((host) => drainsOf(run, host))).toEqual([
      ["1.35", "1.37"],
      ["1.35", "1.37"],
      ["1.34", "1.37"],
    ]);
    s.expectUpgraded("1.37.3");
  });

  it("takes a lagging worker alone to the control plane's version", async () => {
    const s = scenario({ version: NEW, of: { w2: { version: "1.31.4" } } });
    const run = (await s.upgrade()).exits(0);
    expect(new Set(run.events[0].plan.steps.map(({ host }) => host))).toEqual(new Set(["w2"]));
    expect([drainsOf(run, "w2"), kubeadmsOn(s, "w2")]).toEqual([["1.33"], ["1.32", "1.33"]]);
    s.expectUpgraded();
  });

  it.each([
    ["is alone", { hosts: "cp1", workloads: [] }, "cp1"],
    ["is not to be drained", { groups: { fixed: { hosts: "w1", vars: { kuberoll_drain: false } } } }, "w1"],
  ])("skips no minor on a node that %s", async (_, spec, host) => {
    const { steps } = (await scenario(spec).plan(`--to ${FAR}`)).exits(0).json;
    const restarts = steps.filter((it) => it.host === host && it.step === "restart_kubelet");
    expect(restarts.map(({ version }) => version)).toEqual([NEW, FAR]);
  });

  it("runs and rehearses minor by minor a plan that was saved so", async () => {
    const s = scenario();
    const { text } = loadPlaybook("upgrade");
    const own = s.write("own.yml", text.replaceAll("  skip_minors: true\n", ""));
    const { steps } = (await s.run(`run ${own} --to ${FAR} --dry-run --json`)).json;
    const path = s.write("plan.json", "");
    (await s.plan(`--to ${FAR} --out ${path}`)).exits(0);
    const saved = JSON.parse(readFileSync(path, "utf8"));
    s.write("plan.json", JSON.stringify({ ...saved, steps, choices: { ...saved.choices, skipsMinors: undefined } }));
    for (const command of ["rehearse", "upgrade"])
      expect(drainsOf((await s.run(`${command} --yes --json --plan ${path}`)).exits(0), "w1")).toEqual([
        "1.33",
        "1.34",
      ]);
  });

  it.each([
    ["without skip_minors", "  skip_minors: true\n", ""],
    ["whose drain has a condition", "- drain:\n", "- drain:\n      when: kuberoll_node is defined\n"],
  ])("goes minor by minor in a playbook %s", async (_, from, to) => {
    const s = scenario();
    const { text } = loadPlaybook("upgrade");
    const own = s.write("own.yml", text.replaceAll(from, to));
    expect(drainsOf((await s.run(`run ${own} --to ${FAR} --yes --json`)).exits(0), "w1")).toEqual(["1.33", "1.34"]);
    s.expectUpgraded(FAR);
  });

  it("gives no worker an earlier kubeadm than it has had, even after abort", async () => {
    const s = scenario();
    (
      await s.upgrade(
        "--to 1.35",
        atStep("w1", "drain", (command) => command.kill()),
      )
    ).exits(KILLED);
    (await s.run("abort --yes")).exits(0);
    (await s.upgrade("--to 1.35")).exits(0);
    expect(kubeadmsOn(s, "w2")).toEqual(["1.33", "1.34", "1.35"]);
    s.expectUpgraded("1.35.2");
  });

  it("goes back to the first kubelet with the skipped minors' migrations, and gets through once that is fixed", async () => {
    const flags = "/var/lib/kubelet/kubeadm-flags.env";
    const s = scenario({ version: FAR, of: { w1: { brokenKubelet: "1.36" } } });
    expect(s.truth.file("w1", flags)).toContain("pod-infra-container-image");
    (await s.upgrade("--to 1.36")).exits(1);
    expect([s.kubelets().w1, s.cordoned()]).toEqual([FAR, []]);
    expect(s.truth.file("w1", flags)).not.toContain("pod-infra-container-image");
    s.world.breakKubelet("w1", undefined);
    (await s.upgrade("--to 1.36")).exits(0);
    s.expectUpgraded("1.36.2");
  });
});

describe("a configuration that the running kubelet could not read", () => {
  it.each(["w1", "cp1"])("is not written on %s", async (host) => {
    const s = scenario();
    const { summary } = (await s.upgrade(`--to ${FAR}`, refusing(host, 1))).exits(1);
    expect(summary.failure.message).toContain(
      `its v${OLD} kubelet would not start with the configuration of kubeadm v${NEW}`,
    );
    expect([kubeadmsOn(s, host), s.cordoned()]).toEqual([[], []]);
  });

  it("is taken back if it shows only once kubeadm has written it", async () => {
    const s = scenario();
    const before = s.truth.file("w1", CONFIG);
    const edit = atStep(
      "cp1",
      "kubeadm_upgrade",
      () => editConfig(s, "kubelet-config", { maxPods: 77 }),
      "step-finished",
    );
    const { summary } = (await s.upgrade(`--to ${FAR}`, { ...edit, ...refusing("w1", 2) })).exits(1);
    expect(summary.failure.details).toEqual(["Its earlier configuration is back."]);
    expect([s.truth.file("w1", CONFIG), s.truth.file("w2", CONFIG)]).toEqual([
      before,
      expect.stringContaining("maxPods: 77"),
    ]);
  });

  it("can be accepted", async () => {
    const s = scenario();
    (await s.upgrade(`--to ${FAR} --accept setting-refused:w1`, refusing("w1", 1))).exits(0);
    s.expectUpgraded(FAR);
  });
});
