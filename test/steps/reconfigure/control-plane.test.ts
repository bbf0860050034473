import { describe, expect, it } from "vitest";
import { KILLED } from "../../support/scenario.js";
import { apiFlags, args, cluster, HA, kubelet, manifest, setUp } from "./support.js";

const GOOD = apiFlags({ "audit-log-maxage": "30" });
const FLAG = "--audit-log-maxage=30";
/** The program takes it, and its probes then fail. */
const BAD = apiFlags({ "anonymous-auth": "false" });
const PATCHES = "/etc/kubernetes/patches";
const ready = ({ truth }) => truth.hosts().every(({ staticPods }) => Object.values(staticPods).every((it) => it.ready));

it("changes one API server at a time and nothing else, and the next upgrade keeps it", async () => {
  const it = setUp({ hosts: HA });
  const { truth } = it;
  const others = () => truth.hosts().map(({ staticPods: { "kube-apiserver": _, ...rest } }) => rest);
  const before = others();
  let fewest = 3;
  it.world.observe(() => {
    fewest = Math.min(fewest, truth.hosts().filter(({ servesApi }) => servesApi).length);
  });
  (await it.reconfigure(GOOD)).exits(0);
  expect([fewest, others(), it.mostCordoned(), truth.harms]).toEqual([2, before, 0, []]);
  expect(it.called("signalContainer")).toEqual(["cp1", "cp2", "cp3"]);
  expect(it.writes().filter((call) => /^w1 |restartKubelet/.test(call))).toEqual([]);
  expect((await it.dryRun(GOOD)).exits(0).json.steps).toEqual([]);

  (await it.reconfigure([GOOD, kubelet({ maxPods: 150 })])).exits(0);
  const plan = (await it.plan()).exits(0);
  expect(plan.findings("warning").filter((id) => /pending|edit/.test(id))).toEqual([]);
  (await it.upgrade()).exits(0);
  for (const host of ["cp1", "cp2", "cp3"]) expect(it.command(host)).toContain(FLAG);
  expect(it.config("w1").maxPods).toBe(150);
});

it("merges lists by name, and a removal brings back kubeadm's own", async () => {
  const it = setUp({ of: { cp1: { files: { "/etc/audit/policy.yaml": "rules: []" } } } });
  const volume = { name: "audit", hostPath: "/etc/audit", mountPath: "/audit", readOnly: true };
  const issuers = ["https://a", "https://b"].map((value) => ({ name: "service-account-issuer", value }));
  const apiServer = {
    extraArgs: [...args({ "audit-policy-file": "/audit/policy.yaml" }).extraArgs, ...issuers],
    extraVolumes: [volume],
    extraEnvs: [{ name: "GOGC", value: "50" }],
  };
  const scheduler = it.truth.file("cp1", manifest("kube-scheduler"));
  const etcd = { local: args({ "quota-backend-bytes": "4294967296" }) };
  (await it.reconfigure(cluster({ apiServer, etcd, scheduler: args({ "bind-address": "0.0.0.0" }) }))).exits(0);
  expect(it.command("cp1").filter((word) => word.includes("issuer"))).toHaveLength(2);
  expect(it.command("cp1", "etcd")).toContain("--quota-backend-bytes=4294967296");
  expect(it.truth.file("cp1", manifest("kube-scheduler"))).not.toContain("127.0.0.1");
  (await it.plan()).exits(0);

  const removals = {
    ...args({ "audit-policy-file": null }),
    extraVolumes: [{ name: "audit", hostPath: null }],
    extraEnvs: [{ name: "GOGC", value: null }],
  };
  (await it.reconfigure(cluster({ apiServer: removals, scheduler: { extraArgs: null } }))).exits(0);
  expect(it.stored("kubeadm-config")?.apiServer).toEqual({ extraArgs: issuers });
  expect(it.truth.file("cp1", manifest())).not.toMatch(/audit|GOGC/);
  expect(it.truth.file("cp1", manifest("kube-scheduler"))?.split("\n").sort()).toEqual(scheduler?.split("\n").sort());
  (await it.plan()).exits(0);
});

it("keeps hand edits, comments and patches", async () => {
  const patch = "spec: {containers: [{name: kube-apiserver, resources: {requests: {cpu: '2'}}}]}";
  const it = setUp({ of: { cp1: { files: { [`${PATCHES}/kube-apiserver.yaml`]: patch } } } });
  await it.edit("cp1", manifest(), (text) => text.replace(/( *)- --secure-port.*\n/, "$&$1- --v=4 # ticket 7\n"));
  const before = it.truth.file("cp1", manifest());
  (await it.reconfigure(GOOD)).exits(0);
  const flat = (text = "") => text.split("\n").map((line) => line.trim());
  expect(flat(it.truth.file("cp1", manifest())).filter((line) => line !== `- ${FLAG}`)).toEqual(flat(before));
  expect(it.command("cp1")).toContain(FLAG);
});

describe("blocks", () => {
  const withPatch = (operations: object[]) =>
    setUp({ of: { cp1: { files: { [`${PATCHES}/kube-apiserver+json.yaml`]: JSON.stringify(operations) } } } });
  const COMMAND = "/spec/containers/0/command";

  it("a flag that a patch sets too, and leaves the host its own once that is accepted", async () => {
    const it = withPatch([{ op: "add", path: `${COMMAND}/-`, value: "--audit-log-maxage=7" }]);
    expect((await it.dryRun(GOOD)).exits(3).findings()).toEqual(["setting-overridden cp1"]);
    (await it.reconfigure(GOOD, "--accept setting-overridden")).exits(0);
    expect(it.command("cp1").at(-1)).toBe("--audit-log-maxage=7");
    (await it.plan()).exits(0);
  });

  it("a flag that moves the one that a patch finds by position", async () => {
    const it = withPatch([{ op: "remove", path: `${COMMAND}/5` }]);
    expect((await it.dryRun(GOOD)).exits(3).findings()).toEqual(["patch-broken cp1"]);
    (await it.dryRun(apiFlags({ v: "2" }))).exits(0);
  });

  it("a path that a host or the pod lacks", async () => {
    const { dryRun } = setUp({ hosts: HA, of: { cp2: { files: { "/etc/audit/policy.yaml": "" } } } });
    const reads = args({ "audit-policy-file": "/etc/audit/policy.yaml" });
    const volume = { name: "audit", hostPath: "/etc/audit", mountPath: "/etc/audit" };
    const mounted = await dryRun(cluster({ apiServer: { ...reads, extraVolumes: [volume] } }));
    expect(mounted.exits(3).findings()).toEqual(["path-missing cp1", "path-missing cp3"]);
    expect((await dryRun(cluster({ apiServer: reads }))).exits(3).text).toContain("no volume brings");
    (await dryRun(cluster({ apiServer: { extraVolumes: [{ ...volume, pathType: "DirectoryOrCreate" }] } }))).exits(0);
  });
});

describe("a change that does not come up", () => {
  it("never starts if the program refuses it", async () => {
    const it = setUp();
    const before = it.state();
    expect((await it.reconfigure(apiFlags({ "no-such-flag": "1" }))).exits(1).text).toMatch(
      /Nothing was changed on cp1.*unknown flag/,
    );
    expect([it.state(), it.called("writeFile")]).toEqual([before, []]);
    (await it.reconfigure(GOOD)).exits(0);
  });

  it.each([HA, "cp1 w1"])("is undone on the first of %s, with the components before it", async (hosts) => {
    const it = setUp({ hosts });
    const before = it.state();
    const settings = { ...BAD, etcd: { local: args({ "log-level": "warn" }) } };
    const { summary } = (await it.reconfigure([settings, kubelet({ maxPods: 150 })])).exits(1);
    expect(summary.failure).toMatchObject({
      host: "cp1",
      details: [expect.stringContaining("is undone"), expect.anything()],
    });
    expect([it.state(), new Set(it.called("writeFile")), ready(it)]).toEqual([before, new Set(["cp1"]), true]);
    (await it.reconfigure(GOOD)).exits(0);
    expect(it.command("cp1")).toContain(FLAG);
  });

  it("on the second host leaves the first with it, and a corrected file reaches both", async () => {
    const patch = JSON.stringify([{ op: "add", path: "/spec/containers/0/command/-", value: "--no-such-flag=1" }]);
    const it = setUp({ hosts: HA });
    it.world.writeFile("cp2", `${PATCHES}/kube-apiserver+json.yaml`, patch);
    const maps = it.configMaps();
    const settings = apiFlags({ v: "2", "no-such-flag": null });
    const failed = await it.reconfigure(settings, "--accept setting-overridden --accept setting-refused");
    expect(failed.exits(1).summary.failure.details.join()).toContain("came up on cp1, and stays there");
    expect([it.configMaps(), ready(it)]).toEqual([maps, true]);
    expect(["cp1", "cp2", "cp3"].map((host) => it.command(host).includes("--v=2"))).toEqual([true, false, false]);
    (await it.reconfigure(apiFlags({ v: "3" }))).exits(0);
    expect(["cp1", "cp2", "cp3"].map((host) => it.command(host).includes("--v=3"))).toEqual([true, true, true]);
  });
});

it("stores nothing under --limit, and can take the trial back or finish it", async () => {
  const it = setUp({ hosts: HA });
  const before = it.state();
  expect((await it.reconfigure(GOOD, "--limit cp2")).exits(0).findings("warning")).toContain("reconfigure-limited cp2");
  expect([it.command("cp2").includes(FLAG), it.configMaps()]).toEqual([true, before[0]]);
  (await it.reconfigure(apiFlags({ "audit-log-maxage": null }))).exits(0);
  expect([it.command("cp2").includes(FLAG), it.configMaps()]).toEqual([false, before[0]]);
  (await it.reconfigure(GOOD, "--limit cp1,cp2,cp3")).exits(0);
  expect(it.stored("kubeadm-config")?.apiServer).toEqual(GOOD.apiServer);
});

describe.each([HA, "cp1 w1"])("killed with a bad flag in place on %s", (hosts) => {
  async function killed() {
    const it = setUp({ hosts });
    const before = it.state();
    const command = it.begin(BAD);
    it.when(
      () => it.command("cp1").includes("--anonymous-auth=false"),
      () => command.kill(),
    );
    (await command.done).exits(KILLED);
    await it.world.advance(60_000);
    return { ...it, before };
  }

  it("is undone by the same command", async () => {
    const it = await killed();
    (await it.reconfigure(BAD)).exits(1);
    expect([it.state(), ready(it)]).toEqual([it.before, true]);
  });

  it("is undone by abort", async () => {
    const it = await killed();
    (await it.run("abort --yes")).exits(0);
    expect([it.state(), ready(it)]).toEqual([it.before, true]);
  });

  it("gives way to a corrected file", async () => {
    const it = await killed();
    (await it.reconfigure(GOOD)).exits(0);
    expect(it.command("cp1").filter((word) => /anonymous|audit/.test(word))).toEqual([FLAG]);
  });
});
