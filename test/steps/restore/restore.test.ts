import { describe, expect, test } from "vitest";
import { HOUR, MINUTE } from "../../../src/util/duration.js";
import { atStep, KILLED, NEW, OLD, scenario } from "../../support/scenario.js";
import { backedUp } from "./support.js";

const isChange = (write: string) => !/Lock|Journal|History/.test(write);
const swaps = (writes: string[]) => writes.filter((it) => it.endsWith("replaceEtcdData"));

describe("restores", () => {
  test.each([
    ["three members whose data is gone", "cp1 cp2 cp3 w1", 3],
    ["three members without a quorum", "cp1 cp2 cp3 w1", 2],
    ["three healthy members", "cp1 cp2 cp3 w1", 0],
    ["the only member, whose data is gone", "cp1 w1", 1],
    ["a healthy cluster of one node", "cp1", 0],
  ])("%s", async (_, hosts, lost) => {
    const cluster = await backedUp({ hosts });
    for (const name of cluster.members.slice(0, lost)) cluster.world.destroyEtcdData(name);
    const command = (await cluster.restore()).exits(0);
    cluster.expectRestored();
    expect(command.findings("warning")).toEqual(["restore-loses-changes cluster"]);
    const aside = command.text.match(/replaced is in (\S+) on/)?.[1];
    const keeping = cluster.members.filter((name) => cluster.truth.file(name, `${aside}/member/snap/db`));
    expect(keeping).toEqual(cluster.members.slice(lost));
    expect(cluster.writes().filter((it) => it.endsWith("restartKubelet"))).toHaveLength(hosts.split(" ").length);
    (await cluster.plan("--accept budget-no-room")).exits(0);
  });

  test("with the API away for under a minute", async () => {
    const cluster = await backedUp();
    let [since, longest] = [cluster.world.now, 0];
    cluster.world.observe(() => {
      if (cluster.truth.isApiUp) since = cluster.world.now;
      longest = Math.max(longest, cluster.world.now - since);
    });
    (await cluster.restore()).exits(0);
    expect(longest).toBeGreaterThan(0);
    expect(longest).toBeLessThan(MINUTE);
  });

  test("a deleted Deployment, whose pods run again", async () => {
    const cluster = await backedUp({ hosts: "cp1 w1 w2" });
    cluster.world.request({ method: "DELETE", path: "/apis/apps/v1/namespaces/shop/deployments/web" });
    await cluster.world.advance(HOUR);
    expect(cluster.truth.readyPods("Deployment shop/web")).toBe(0);
    (await cluster.restore()).exits(0);
    expect(cluster.truth.readyPods("Deployment shop/web")).toBeGreaterThan(0);
  });

  test("to a revision above that of an earlier restore of the same snapshot", async () => {
    const cluster = await backedUp({ hosts: "cp1" });
    for (const _ of [1, 2]) (await cluster.restore()).exits(0);
    const bumps = cluster.calls.flatMap(({ args }) => String(args[1]).match(/--bump-revision=(\d+)/)?.[1] ?? []);
    expect(Number(bumps[1]) - Number(bumps[0])).toBeGreaterThan(1e6);
  });

  test.each([
    ["1.26.15", ["restore-stale-caches cluster"]],
    ["1.34.3", []],
  ])("with the tool and flags that the etcd of %s has", async (version, warnings) => {
    const cluster = await backedUp({ hosts: "cp1 w1", version });
    if (warnings.length > 0) {
      const path = "/etc/kubernetes/manifests/etcd.yaml";
      cluster.world.writeFile("cp1", path, cluster.truth.file("cp1", path)?.replace(/etcd:3\S+/, "etcd:3.5.6-0"));
    }
    expect((await cluster.restore()).exits(0).findings("warning").slice(1)).toEqual(warnings);
    const restarted = cluster.truth.workloads().filter((it) => JSON.stringify(it).includes("restartedAt"));
    expect(restarted).toHaveLength(2 * warnings.length);
  });

  test("past an unfinished upgrade, and says what brings the add-ons forward", async () => {
    const cluster = await backedUp({ hosts: "cp1 cp2 cp3 w1 w2" });
    const kill = atStep("cp2", "restart_kubelet", (command) => command.kill());
    (await cluster.upgrade("", kill)).exits(KILLED);
    cluster.destroy();
    const command = (await cluster.restore()).exits(0);
    expect(command.findings("warning")).toContain("unfinished-run cluster");
    expect(command.summary.notes.join()).toContain(`kuberoll upgrade --to ${NEW}`);
    (await cluster.upgrade()).exits(0);
    cluster.expectUpgraded();
  });

  test("a snapshot from before an upgrade, which can then be rolled back too", async () => {
    const cluster = await backedUp({ hosts: "cp1 w1 w2" });
    (await cluster.upgrade()).exits(0);
    expect((await cluster.restore()).exits(0).text).toContain(`kuberoll rollback --to ${OLD} --accept minor-downgrade`);
    (await cluster.run(`rollback --to ${OLD} --accept minor-downgrade --yes`)).exits(0);
    cluster.expectUpgraded(OLD);
  });

  test("one from two minors ago, and offers no rollback that would be refused", async () => {
    const cluster = await backedUp({ hosts: "cp1 w1 w2" });
    (await cluster.upgrade("--to 1.34.3")).exits(0);
    const { summary } = (await cluster.restore("--accept snapshot-too-old")).exits(0);
    expect(summary.notes.join()).toContain("run `kuberoll upgrade --to 1.34.3`.");
  });

  test("past a run whose opening hooks are still in force, and says so", async () => {
    const cluster = await backedUp({ hosts: "cp1 w1 w2", vars: { kuberoll_before_drain: [{ shell: "leave" }] } });
    const kill = atStep("w1", "install_kubelet", (command) => command.kill());
    (await cluster.upgrade("", kill)).exits(KILLED);
    expect((await cluster.restore()).exits(0).summary.notes.join()).toContain("No hook was run for w1");
  });

  test("Nodes as they were: kuberoll's cordon ends, another's stays, and a later Node registers again", async () => {
    const cluster = await backedUp({ hosts: "cp1 w1 w2 w3" });
    const { world, patch, truth } = cluster;
    const annotations = { "kuberoll.io/cordoned": '{"format":1,"run":"a"}' };
    patch("/api/v1/nodes/w1", { metadata: { annotations }, spec: { unschedulable: true } });
    patch("/api/v1/nodes/w2", { spec: { unschedulable: true } });
    const later = truth.node("w3");
    world.request({ method: "DELETE", path: "/api/v1/nodes/w3" });
    await cluster.backUp("/etcd.db");
    world.request({ method: "POST", path: "/api/v1/nodes", body: later });
    const command = (await cluster.restore()).exits(0);
    expect(command.findings("warning")).toContain("nodes-not-in-snapshot cluster");
    expect([cluster.cordoned(), cluster.marks(), truth.nodes().length]).toEqual([["w2"], [], 4]);
    expect(command.text).toMatch(
      /lose their pods: w3.*w1 was cordoned by a run of kuberoll.*w2 was cordoned by someone/,
    );
  });

  test("without a member that is gone for good, once told so", async () => {
    const cluster = await backedUp();
    for (const name of ["cp2", "cp3"]) cluster.world.die(name);
    expect((await cluster.restore("--accept host-unreachable")).exits(3).findings()).toEqual([
      "etcd-member-missing cp2",
      "etcd-member-missing cp3",
    ]);
    const command = (await cluster.restore("--accept host-unreachable --accept etcd-member-missing")).exits(0);
    expect([cluster.objects(), cluster.truth.isApiUp]).toEqual([["before"], true]);
    expect(command.text).toContain("does not reach: cp2 and cp3");
  });

  test("the others when a worker stays sick, and then fails", async () => {
    const cluster = await backedUp({ hosts: "cp1 w1 w2" });
    cluster.world.sickenAtRestart("w1", "no-network");
    const command = (await cluster.restore()).exits(1);
    expect([command.summary.failure.host, cluster.writes().includes("w2 restartKubelet")]).toEqual(["w1", true]);
    expect(command.text).toContain("The data that it replaced is in");
  });
});

describe("refuses, with nothing touched,", () => {
  const etcdManifest = "/etc/kubernetes/manifests/etcd.yaml";
  test.each<[string, (cluster) => unknown, string[]]>([
    ["an empty file", (it) => it.world.writeAdminFile("/etcd.db", ""), ["snapshot-damaged cluster"]],
    [
      "a truncated one",
      (it) => it.world.writeAdminFile("/etcd.db", it.fileAt("/etcd.db").subarray(0, 200)),
      ["snapshot-damaged cluster"],
    ],
    ["another cluster's", (it) => it.alter({ clusterIds: ["other"] }), ["snapshot-foreign cluster"]],
    ["one with no CA to compare", (it) => it.alter({ clusterIds: [] }), ["snapshot-unproven cluster"]],
    ["one with this CA and other nodes", (it) => it.alter({ nodes: ["x"] }), ["snapshot-unproven cluster"]],
    ["a newer etcd's", (it) => it.alter({ etcdVersion: "3.6.0" }), ["snapshot-too-new cluster"]],
    ["a newer Kubernetes'", (it) => it.alter({ apiServerVersions: [NEW] }), ["snapshot-too-new cluster"]],
    [
      "one from two minors ago",
      (it) => it.alter({ apiServerVersions: ["1.30.3"], configuredVersion: "1.30.3" }),
      ["snapshot-too-old cluster"],
    ],
    ["one whose key is gone", (it) => it.alter({ encryptionKeys: ["aescbc:k"] }), ["snapshot-key-missing cp1"]],
    ["a member without a kubelet", (it) => it.world.stopKubelet("cp1"), ["restore-kubelet-down cp1"]],
    [
      "a member that would drop the others",
      ({ world, truth }) =>
        world.writeFile(
          "cp1",
          etcdManifest,
          truth.file("cp1", etcdManifest).replace("--client-cert-auth", "--force-new-cluster"),
        ),
      ["restore-unsupported cp1"],
    ],
  ])("%s", async (_, spoil, blockers) => {
    const cluster = await backedUp({ hosts: "cp1 w1" });
    spoil(cluster);
    expect((await cluster.restore()).exits(3).findings()).toEqual(blockers);
    expect(cluster.writes()).toEqual([]);
  });

  test("but takes a snapshot whose key the API server has", async () => {
    const cluster = await backedUp({ hosts: "cp1" });
    const { world, truth } = cluster;
    const manifest = "/etc/kubernetes/manifests/kube-apiserver.yaml";
    const flag = "--encryption-provider-config=/keys.yaml";
    world.writeFile("cp1", manifest, truth.file("cp1", manifest)?.replace("--allow-privileged=true", flag));
    world.writeFile("cp1", "/keys.yaml", "resources: [{providers: [{kms: {name: v}}, {aescbc: {keys: [{name: k}]}}]}]");
    cluster.alter({ encryptionKeys: ["aescbc:k", "kms:v"] });
    (await cluster.restore("--dry-run")).exits(0);
  });

  test.each([
    [{ externalEtcd: true }, "restore-unsupported cp1"],
    [{ of: { cp1: { freeBytes: 100e6 } } }, "restore-no-space cp1"],
  ])("a cluster with %j", async (spec, blocker) => {
    const cluster = await backedUp({ hosts: "cp1 w1", ...spec });
    expect((await cluster.restore()).exits(3).findings()).toEqual([blocker]);
  });

  test("a control plane that could not start again with its certificates", async () => {
    const cluster = await backedUp({ hosts: "cp1", certificateDays: 0.01 });
    await cluster.world.advance(HOUR);
    expect((await cluster.restore()).exits(3).findings()).toEqual(["certificate-expired cp1"]);
    cluster.destroy();
    await cluster.run("run renew-certs --yes");
    (await cluster.restore()).exits(0);
    cluster.expectRestored();
  });

  test("a member that runs and cannot be reached, whatever is accepted", async () => {
    const cluster = await backedUp();
    cluster.world.cut("cp3");
    const command = await cluster.restore("--accept host-unreachable --accept etcd-member-missing");
    expect(command.exits(3).findings()).toEqual(["etcd-member-missing cp3"]);
  });

  test.each([
    ["", "No snapshot to restore"],
    [" -e snapshot=/none.db", "/none.db"],
    [" -e snapshot=/etcd.db --limit cp1", "--limit leaves out cp2"],
    [" -e snapshot=/etcd.db --limit w1", "--limit leaves out cp1 and cp2"],
  ])("run restore%s", async (flags, message) => {
    const { run, writes } = scenario({ hosts: "cp1 cp2 w1", adminFiles: { "/etcd.db": "" } });
    expect((await run(`run restore --yes${flags}`)).exits(2).text).toContain(message);
    expect(writes()).toEqual([]);
  });
});

test("a dry run tells the snapshot's age and the loss, and writes nothing", async () => {
  const cluster = await backedUp();
  await cluster.world.advance(3 * HOUR);
  const { text } = (await cluster.run("run restore -e snapshot=/etcd.db --dry-run")).exits(0);
  expect(text).toMatch(/from 2026-01-05T09:00:\d\dZ, 3h ago. Every later change/);
  expect(text).toContain("Every control plane stops at once");
  expect(cluster.writes()).toEqual([]);
});

test("a failure of etcd's tool on one member stops nothing, and abort removes the others' copies", async () => {
  const cluster = await backedUp({ of: { cp2: { freeBytes: 0 } } });
  expect((await cluster.restore("--accept restore-no-space")).exits(1).text).toContain("no space left on device");
  const leftovers = () => cluster.members.flatMap(cluster.filesOn).filter((path) => path.includes("kuberoll-restore"));
  expect(leftovers().filter((path) => !path.includes("/data/"))).toEqual([]);
  (await cluster.run("abort --yes")).exits(0);
  await cluster.world.advance(MINUTE);
  cluster.expectRestored(["before", "after"]);
});

describe("resuming", () => {
  const killAt = (cluster, isIt: (call) => boolean) => {
    const stop = cluster.intercept((call) => {
      if (call.phase !== "after" || !call.writes || !isIt(call)) return undefined;
      stop();
      return "kill";
    });
  };

  test("finishes after a kill at any write, and never replaces data that may have served", {
    timeout: 300_000,
  }, async () => {
    for (let at = 1; ; at++) {
      const cluster = await backedUp({ hosts: "cp1 cp2 w1" });
      let seen = 0;
      killAt(
        cluster,
        ({ method, host }) =>
          !/Lock|History/.test(method) && (method !== "writeJournal" || host === "cp1") && ++seen === at,
      );
      const { code } = await cluster.restore();
      const hasEnded = cluster.calls.some(({ args }) => String(args[1]).includes('"type":"end"'));
      if (code === 0 || hasEnded) return expect(at).toBeGreaterThan(50);
      await cluster.world.advance(3 * MINUTE);
      const isServing = cluster.truth.isApiUp && !cluster.objects().includes("after");
      if (isServing) cluster.create("since");
      (await cluster.restore()).exits(0);
      cluster.expectRestored(isServing ? ["before", "since"] : ["before"]);
    }
  });

  test("with another snapshot needs consent, and then restores every member from that", async () => {
    const cluster = await backedUp();
    await cluster.backUp("/later.db");
    cluster.create("last");
    killAt(cluster, ({ method }) => method === "replaceEtcdData");
    (await cluster.restore()).exits(KILLED);
    expect((await cluster.run("abort --yes")).exits(3).text).toContain("Finish it with `kuberoll run restore");
    expect((await cluster.restore("-e snapshot=/later.db")).exits(3).findings()).toEqual(["run-altered cluster"]);
    (await cluster.restore("-e snapshot=/later.db --accept run-altered")).exits(0);
    cluster.expectRestored(["before", "after"]);
    const data = cluster.members.map((name) => cluster.truth.file(name, "/var/lib/etcd/member/snap/db"));
    expect(new Set(data).size).toBe(1);
  });

  test("takes the same snapshot under another name, and only finishes a cluster that serves", async () => {
    const cluster = await backedUp();
    const kill = atStep("w1", "reconnect_kubelet", (command) => command.kill());
    (await cluster.restore("", kill)).exits(KILLED);
    cluster.world.writeAdminFile("/copy.db", cluster.fileAt("/etcd.db"));
    cluster.calls.length = 0;
    const command = (await cluster.restore("-e snapshot=/copy.db")).exits(0);
    expect(command.findings("warning")).toEqual([]);
    expect(cluster.writes().filter((it) => isChange(it) && !/apiRequest|tidy/.test(it))).toEqual(["w1 restartKubelet"]);
    expect(command.text).toContain("The data that it replaced is in");
  });

  test("Ctrl-C waits until the control plane runs again", async () => {
    const cluster = await backedUp();
    const command = cluster.start("run restore -e snapshot=/etcd.db --yes --json");
    cluster.when(
      () => !cluster.truth.isApiUp,
      () => command.signal(),
    );
    (await command.done).exits(130);
    expect([cluster.truth.isApiUp, swaps(cluster.writes()).length]).toEqual([true, 3]);
  });
});
