import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { describe, expect, it } from "vitest";
import { BOOT_MS } from "../../src/drivers/fake/machine/power.js";
import { LinkError } from "../../src/util/errors.js";
import { atStep, Command, KILLED, NEW, OLD, scenario } from "../support/scenario.js";

const REBOOT = "run reboot --yes --json";
const DAY = 86_400_000;
const kill = (command) => command.kill();
const manifest = (name: string) => `/etc/kubernetes/manifests/${name}.yaml`;
const say = (words: string) => ({ name: words, shell: `say ${words};` });
const ran = (s) => s.truth.shellRuns.map(({ host, script }) => `${host} ${script.match(/say (.*?);/)?.[1]}`);

describe("an old backup of kubeadm's", () => {
  function removeLongAgo(s, host: string, name: string) {
    const backup = `/etc/kubernetes/tmp/kubeadm-backup-manifests-2024-03-01-10-00-00/${name}.yaml`;
    s.world.writeFile(host, backup, `${s.truth.file(host, manifest(name))}# as it was in 2024\n`);
    s.world.writeFile(host, manifest(name), undefined);
  }
  const restored = (s) => s.writes().filter((write) => write.endsWith("restoreManifest"));

  it.each([`upgrade --yes --json --to ${NEW}`, `${REBOOT} --limit w1`])("is not put back by `%s`", async (command) => {
    const s = scenario({ hosts: "cp1 cp2 cp3 w1 w2" });
    removeLongAgo(s, "cp3", "etcd");
    await s.world.advance(60_000);
    expect((await s.run(command)).exits(3).findings()).toContain("manifest-missing cp3");
    expect(s.writes()).toEqual([]);
  });

  it("is not put back by a resumed run, or by abort, on a host that its kubeadm has not touched", async () => {
    const s = scenario({ hosts: "cp1 cp2 cp3 w1 w2" });
    await s.run(REBOOT, atStep("w1", "drain", kill));
    removeLongAgo(s, "cp3", "kube-scheduler");
    expect((await s.run(REBOOT)).exits(3).findings()).toContain("manifest-missing cp3");
    (await s.run("abort --yes")).exits(0);
    expect(restored(s)).toEqual([]);
  });

  it("is not put back although this run's kubeadm was cut short there", async () => {
    const s = scenario();
    s.when(
      () => s.truth.host("cp1").isKubeadmRunning,
      () => [s.world.sessions[0].kill(), s.world.crash("cp1")],
    );
    (await s.upgrade()).exits(KILLED);
    await s.world.advance(BOOT_MS + 60_000);
    removeLongAgo(s, "cp1", "kube-scheduler");
    expect((await s.upgrade()).exits(3).findings()).toContain("manifest-missing cp1");
    expect(restored(s)).toEqual([]);
  });

  it("nor is this run's own, of a manifest that kubeadm had finished with", async () => {
    const s = scenario({ hosts: "cp1 cp2 cp3" });
    s.when(
      () => s.truth.host("cp1").manifests["kube-scheduler"] === NEW,
      () => [s.world.sessions[0].kill(), s.world.crash("cp1")],
    );
    (await s.upgrade()).exits(KILLED);
    await s.world.advance(BOOT_MS + 60_000);
    s.world.writeFile("cp1", manifest("etcd"), undefined);
    await s.upgrade();
    expect(restored(s)).toEqual([]);
  });
});

describe("a hand edit between two attempts", () => {
  const CONFIG = "/var/lib/kubelet/config.yaml";

  it.each([
    ["w2", CONFIG, (text) => `${text}maxPods: 250\n`],
    ["cp2", manifest("kube-scheduler"), (text) => text.replace(/( +)- kube-scheduler\n/, "$&$1- --v=4\n")],
  ])("on %s blocks, and is kept when asked", async (host, path, edit) => {
    const s = scenario({ hosts: "cp1 cp2 cp3 w1 w2" });
    await s.upgrade("", atStep("cp2", "install_kubeadm", kill));
    s.world.writeFile(host, path, edit(s.truth.file(host, path)));
    await s.world.advance(60_000);
    expect((await s.upgrade()).exits(3).findings()).toEqual([expect.stringMatching(`-edited ${host}$`)]);
    (await s.upgrade("--keep-edits")).exits(0);
    expect(s.truth.file(host, path)).toMatch(/maxPods: 250|--v=4/);
  });
});

it("going back to the earlier kubelet keeps an edit that was made since the first attempt", async () => {
  const s = scenario({ of: { cp1: { brokenKubelet: NEW } } });
  const config = "/var/lib/kubelet/config.yaml";
  (await s.upgrade()).exits(1);
  s.world.writeFile("cp1", config, `${s.truth.file("cp1", config)}maxPods: 250\n`);
  (await s.upgrade()).exits(1);
  expect([s.kubelets().cp1, s.truth.file("cp1", config)]).toEqual([OLD, expect.stringContaining("maxPods: 250")]);
});

describe("a safety check that cannot run", () => {
  const failing = (method: string, matches = (..._args) => true) => ({
    alter: (host) => ({
      async [method](...args) {
        if (matches(...args)) throw new LinkError("dropped", `${host.name}: no answer`);
        return host[method](...args);
      },
    }),
  });

  it.each([
    ["etcd's health", failing("etcdHealth")],
    ["removed APIs", failing("apiGet", (path) => path === "/metrics")],
    ["storage", failing("apiGet", (path) => path.includes("cephclusters"))],
  ])("blocks until it is accepted: %s", async (_what, options) => {
    const s = scenario();
    expect((await s.plan("", options)).exits(3).findings().join()).toMatch(/^check-skipped \S+$/);
    (await s.plan("--accept check-skipped", options)).exits(0);
  });

  it("does not block where it has no bearing", async () => {
    (await scenario().run("run reboot --dry-run --json --limit w1", failing("etcdHealth"))).exits(0);
  });
});

describe("a blocker on a resume", () => {
  it("stands if it is on a control plane that the run has not disturbed", async () => {
    const s = scenario({ hosts: "cp1 cp2 cp3 w1 w2" });
    await s.run(REBOOT, atStep("cp1", "settle", kill));
    s.world.stopKubelet("cp3");
    await s.world.advance(60_000);
    expect((await s.run(REBOOT)).exits(3).findings()).toEqual(["control-plane-unready cp3"]);
  });

  it("only warns on the one that it has", async () => {
    const s = scenario({ hosts: "cp1 cp2 cp3 w1 w2" });
    await s.run(REBOOT, atStep("cp1", "settle", kill));
    s.world.stopKubelet("cp1");
    await s.world.advance(60_000);
    const plan = (await s.run("run reboot --dry-run --json")).exits(0);
    expect(plan.findings("warning")).toContain("control-plane-unready cp1");
  });

  it.each([
    ["db", ["budget-unhealthy-pod shop/db"]],
    ["web", []],
  ])("about the budget of shop/%s stands unless the run has evicted its pods", async (name, blockers) => {
    const budget = { maxUnavailable: 1 };
    const s = scenario({
      hosts: "cp1 w1 w2 w3",
      workloads: [
        { name: "shop/web", replicas: 3, nodes: ["w1", "w2", "w3"], budget },
        { name: "shop/db", replicas: 2, nodes: ["w2", "w3"], budget },
      ],
    });
    await s.run(REBOOT, atStep("w1", "reboot", kill));
    await s.world.advance(20_000);
    for (const node of ["w2", "w3"]) s.world.sicken(node, "no-pods");
    const pod = s.truth.podsOn("w3").find(({ metadata }) => metadata.name.startsWith(name));
    s.world.request({ method: "DELETE", path: `/api/v1/namespaces/shop/pods/${pod.metadata.name}` });
    await s.world.advance(40_000);
    const plan = await s.run("run reboot --dry-run --json");
    expect(plan.findings()).toEqual(blockers);
    expect(plan.text).toContain("budget-unhealthy-pod");
  });

  it("is not waived by consent that the first attempt was given for something else", async () => {
    const s = scenario({ hosts: "cp1 w1 w2 w3 w4", of: { w4: { dead: true } } });
    await s.run(`${REBOOT} --accept dead-worker,host-unreachable`, atStep("w2", "drain", kill));
    s.world.stopKubelet("w1");
    await s.world.advance(60_000);
    expect((await s.run(REBOOT)).exits(3).findings()).toEqual(["dead-worker w1"]);
  });
});

describe("an unfinished run", () => {
  const book = (...tasks) => [{ hosts: "kuberoll_workers", serial: 1, tasks }];
  async function failedOn(host: string, match = "two") {
    const s = scenario({ shell: [{ match, host, code: 1, times: 1 }] });
    const command = `run ${s.write("site.yml", book(say("one"), say("two")))} --yes --json`;
    (await s.run(command)).exits(1);
    return { s, command };
  }

  it("is not continued by another playbook of the same name", async () => {
    const { s, command } = await failedOn("w2");
    s.write("site.yml", book(say("other")));
    expect((await s.run(command)).exits(3).findings()).toEqual(["run-altered cluster"]);
    (await s.run("abort --yes")).exits(0);
    (await s.run(command)).exits(0);
    expect(ran(s).slice(-2)).toEqual(["w1 other", "w2 other"]);
  });

  it("is not continued with a task added that finished hosts would miss", async () => {
    const { s, command } = await failedOn("w2");
    s.write("site.yml", book(say("one"), say("two"), say("three")));
    (await s.run(command)).exits(3);
    (await s.run(`${command} --accept run-altered`)).exits(0);
    expect(ran(s).slice(-2)).toEqual(["w2 two", "w2 three"]);
  });

  it("is continued once the task that no host has finished is mended", async () => {
    const { s, command } = await failedOn("w1");
    s.write("site.yml", `# mended\n${JSON.stringify(book(say("one"), say("mended")))}`);
    (await s.run(command)).exits(0);
    expect(ran(s)).toEqual(["w1 one", "w1 two", "w1 mended", "w2 one", "w2 mended"]);
  });

  it("needs consent when it is stale, and says what would be passed over", async () => {
    const { s, command } = await failedOn("w2");
    const later = (days: number) => ({
      backends: [{ connections: ["fake"], open: async () => shifted(s.world.open(), days * DAY) }],
    });
    expect((await s.run(`${command} --dry-run`, later(6))).findings()).not.toContain("run-stale cluster");
    const refused = (await s.run(command, later(90))).exits(3);
    expect(refused.text).toMatch(/unfinished 90 days ago\. Going on would pass over what it did on w1.*run-stale/);
    expect((await s.run(`${command} --dry-run --accept run-stale`, later(90))).findings()).toEqual([]);
  });

  it("is refused without the variables that it began with, which are named", async () => {
    const s = scenario();
    const hooks = s.write("hooks.yml", { kuberoll_after_uncordon: [say("done")], kuberoll_soak: "1m" });
    await s.run(`${REBOOT} -e @${hooks} -e only_if_required=false`, atStep("w1", "reboot", kill));
    const refused = (await s.run(REBOOT)).exits(3);
    expect(refused.findings()).toEqual(["run-altered cluster"]);
    expect(refused.text).toMatch(/kuberoll_after_uncordon and kuberoll_soak \(from \S*hooks.yml\).*only_if_required/);
  });

  it("is refused without its soak, or the hooks that its plays had", async () => {
    const s = scenario();
    const hooked = readFileSync("playbooks/upgrade.yml", "utf8").replace(
      "  hosts: kuberoll_workers\n",
      "$&  vars: { kuberoll_after_uncordon: [{ shell: done }] }\n",
    );
    await s.run(
      `run ${s.write("upgrade.yml", hooked)} --to ${NEW} --soak 1m --yes --json`,
      atStep("w1", "drain", kill),
    );
    expect((await s.upgrade()).exits(3).text).toContain(
      "kuberoll_after_uncordon (from play 6); --soak (from the command line)",
    );
  });

  it("is resumed by the command that status prints, which holds no secret", async () => {
    const s = scenario();
    const hooks = s.write("my hooks.yml", { kuberoll_after_uncordon: [say("{{ token }}")] });
    const flags = ["-e", `@${relative(".", hooks)}`, "-e", "token=hunter22 kuberoll_soak=1m", "--max-unavailable", "2"];
    const start = (args: string[], options = {}) =>
      new Command(s.world, s.directory, [...args, "--yes", "--json"], options).done;
    await start(["run", "reboot", "-i", `${s.directory}/hosts.yml`, ...flags], atStep("w1", "reboot", kill));
    await s.world.advance(120_000);

    const printed = (await s.run("status")).stdout.match(/To go on: +kuberoll (.*)/)[1];
    expect(printed + s.truth.host("cp1").journal.join()).not.toContain("hunter22");
    const words = (env) => execFileSync("/bin/sh", ["-c", `printf '%s\\n' ${printed}`], { env, stdio: "pipe" });
    expect(() => words({})).toThrow("token");
    (
      await start(
        String(words({ token: "hunter22" }))
          .trimEnd()
          .split("\n"),
      )
    ).exits(0);
    expect(ran(s)).toEqual(["cp1 hunter22", "w1 hunter22", "w2 hunter22"]);
  });
});

function shifted(session, ms: number) {
  const clock = { ...session.clock, now: () => session.clock.now() + ms };
  return { host: (entry) => session.host(entry), admin: session.admin, clock, close: () => session.close() };
}

describe("a node that goes back into service with its work undone", () => {
  const HOOKS = ["before_drain", "after_drain", "before_uncordon", "after_uncordon"];
  const groups = {
    storage: { hosts: "w1", vars: Object.fromEntries(HOOKS.map((name) => [`kuberoll_${name}`, [say(name)]])) },
  };
  const on = (...names: string[]) => names.map((name) => `w1 ${name}`);
  const GIVEN_BACK = on("before_drain", "before_uncordon", "after_uncordon");
  const slowPods = [{ name: "shop/web", replicas: 2, nodes: ["w1", "w2"], stopSeconds: 20 }];

  it("after a failed drain has its closing hooks run, and its opening ones again for the next", async () => {
    const s = scenario({ groups });
    const budget = (minAvailable: number) =>
      s.patch("/apis/policy/v1/namespaces/shop/poddisruptionbudgets/web", { spec: { minAvailable } });
    const stuck = atStep("w1", "cordon", () => budget(9));
    (await s.upgrade("", stuck)).exits(1);
    expect([ran(s), s.cordoned()]).toEqual([[...GIVEN_BACK, ...GIVEN_BACK], []]);
    budget(1);
    (await s.upgrade()).exits(0);
    expect(ran(s)).toEqual([...GIVEN_BACK, ...GIVEN_BACK, ...on(...HOOKS)]);
  });

  it("after Ctrl-C likewise, each time", async () => {
    const s = scenario({ groups, workloads: slowPods, shell: [{ match: "after_drain", seconds: 5 }] });
    const interrupt = () => atStep("w1", "drain", (command) => s.world.after(1, () => command.signal()));
    (await s.upgrade("", interrupt())).exits(130);
    (await s.upgrade("", interrupt())).exits(130);
    (await s.upgrade()).exits(0);
    expect(ran(s)).toEqual([...GIVEN_BACK, ...GIVEN_BACK, ...on(...HOOKS)]);
  });

  it("after a failed hook, or a kubelet that was put back, likewise", async () => {
    const s = scenario({
      groups,
      of: { w1: { brokenKubelet: NEW } },
      shell: [{ match: "after_drain", code: 1, times: 1 }],
    });
    (await s.upgrade()).exits(1);
    (await s.upgrade()).exits(1);
    expect([ran(s), s.cordoned(), s.kubelets().w1]).toEqual([on(...HOOKS, ...HOOKS), [], OLD]);
  });

  it("before its cordon has what its first opening hook set up undone", async () => {
    const vars = { ...groups.storage.vars, kuberoll_before_drain: [say("noout"), say("gate")] };
    const s = scenario({ groups: { storage: { hosts: "w1", vars } }, shell: [{ match: "gate", code: 1 }] });
    (await s.run(REBOOT)).exits(1);
    expect(ran(s)).toEqual(on("noout", "gate", "before_uncordon", "after_uncordon"));
  });

  it("has the rest of its closing hooks run if one cannot be, and the summary says which", async () => {
    const vars = {
      kuberoll_after_drain: [{ ...say("silence"), register: "silence" }],
      kuberoll_after_uncordon: [{ name: "Unsilence", shell: "say {{ silence.stdout }};" }, say("unset noout")],
    };
    const s = scenario({ groups: { storage: { hosts: "w1", vars } }, workloads: slowPods });
    const { summary } = await s.run(
      REBOOT,
      atStep("w1", "drain", (command) => s.world.after(1, () => command.signal())),
    );
    expect([ran(s), s.cordoned()]).toEqual([on("unset noout"), []]);
    expect(summary.notes.join()).toContain('its hook "Unsilence" was not done');
  });

  it("by someone's hand has its opening hooks run again", async () => {
    const s = scenario({ groups, workloads: slowPods });
    await s.run(
      REBOOT,
      atStep("w1", "drain", (command) => s.world.after(5000, () => command.kill())),
    );
    s.patch("/api/v1/nodes/w1", { spec: { unschedulable: null } });
    (await s.run(REBOOT)).exits(0);
    expect(ran(s)).toEqual(on("before_drain", ...HOOKS));
  });
});
