import { mkdirSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { parse, stringify } from "yaml";
import { editConfig } from "../../support/releases.js";
import { KILLED, NEW, OLD, scenario } from "../../support/scenario.js";

const NEWEST = "1.37.3";
const THREE = "cp1 cp2 cp3 w1 w2";
const ETCD = "/etc/kubernetes/manifests/etcd.yaml";
const CONFIG = "/var/lib/kubelet/config.yaml";
const FLAGS = "/var/lib/kubelet/kubeadm-flags.env";
const INSTANCE = "/var/lib/kubelet/instance-config.yaml";
const CRIO = "unix:///var/run/crio/crio.sock";

const all = (hosts, spec) => ({ hosts, of: Object.fromEntries(hosts.split(" ").map((name) => [name, spec])) });
const pin = (s, imageTag, more = {}) => editConfig(s, "kubeadm-config", { etcd: { local: { imageTag, ...more } } });
const edit = (s, host, path, change) => s.world.writeFile(host, path, change(s.truth.file(host, path)));
const runEtcd = (s, tag) => edit(s, "cp1", ETCD, (text) => text.replace(/etcd:\d\S+/, `etcd:${tag}`));

/** Each change of an etcd manifest's version, as `host version`. */
function etcdHistory(s) {
  const history = [];
  const last = new Map();
  s.world.observe(() => {
    for (const name of ["cp1", "cp2", "cp3"].filter((it) => s.truth.node(it))) {
      const version = s.truth.file(name, ETCD)?.match(/etcd:v?([\d.]+)/)?.[1];
      if (version && last.has(name) && last.get(name) !== version) history.push(`${name} ${version}`);
      if (version) last.set(name, version);
    }
  });
  return history;
}

it.each([
  ["apt", {}],
  ["dnf", { install: "dnf" }],
  ["binaries", { install: "binary" }],
  ["Kubespray", { install: "binary", builder: "kubespray" }],
  ["CRI-O", { runtime: "cri-o://1.33.4" }],
])("goes from 1.33 to the newest release in one command: %s", async (_, spec) => {
  const s = scenario({ ...all(THREE, spec), version: NEW });
  const run = (await s.upgrade("--to 1.37")).exits(0);
  s.expectUpgraded(NEWEST);
  expect(run.events.filter(({ type, level }) => type === "notice" && level === "warning")).toEqual([]);
  expect(s.truth.file("w1", FLAGS)).toBe('KUBELET_KUBEADM_ARGS=""\n');
});

describe("etcd's next minor", () => {
  it("is entered only once every member is on the patch that etcd asks for", async () => {
    const s = scenario({ hosts: THREE, version: NEW });
    const history = etcdHistory(s);
    const run = (await s.upgrade("--to 1.34.3")).exits(0);
    expect(history).toEqual(
      ["3.5.32", "3.6.5"].flatMap((version) => ["cp1", "cp2", "cp3"].map((it) => `${it} ${version}`)),
    );
    expect(run.findings("info")).toContain("etcd-version-path etcd-3.6");
    expect(run.summary.backups.filter(({ kind }) => kind === "etcd")).toHaveLength(1);
  });

  it.each([
    ["within a series", OLD, NEW, () => {}],
    ["from that patch", NEW, "1.34.3", (s) => runEtcd(s, "3.5.33-0")],
    ["while a pin holds it back", NEW, "1.34.3", (s) => pin(s, "3.5.21-0")],
  ])("needs no step of its own %s", async (_, version, to, prepare) => {
    const s = scenario({ version });
    prepare(s);
    await s.world.advance(120_000);
    const { json } = (await s.plan(`--to ${to}`)).exits(0);
    expect(json.steps.map(({ step }) => step)).not.toContain("update_etcd");
  });

  it("is led to in the same way by a pin, with that pin's kind of tag", async () => {
    const s = scenario();
    runEtcd(s, "v3.5.16");
    pin(s, "v3.6.5");
    await s.world.advance(120_000);
    const { steps } = (await s.plan()).exits(0).json;
    expect(steps.find(({ step }) => step === "update_etcd").detail).toBe("registry.k8s.io/etcd:v3.5.32");
  });

  it("blocks without that image, and is entered unsafely only if that is accepted", async () => {
    const s = scenario({ version: NEW });
    s.world.setMissingImages(["etcd:3.5.32"]);
    const plan = await s.plan("--to 1.34.3");
    expect(plan.findings()).toEqual(["etcd-version-path etcd-3.6"]);
    expect(plan.text).toContain("registry.k8s.io/etcd:3.5.32-0");
    (await s.upgrade("--to 1.34.3 --accept etcd-version-path")).exits(0);
    expect(s.truth.harms.map(({ kind }) => kind)).toEqual(["etcd-unsafe-upgrade"]);
  });

  it("blocks when --limit or the playbook leaves a member out", async () => {
    const s = scenario({ hosts: THREE, version: NEW });
    const limited = await s.plan("--to 1.34.3 --limit cp1");
    expect(limited.findings()).toContain("etcd-version-path etcd-3.6");
    expect(limited.text).toContain("would not update it first on cp2 and cp3");
    const own = s.write("own.yml", [
      { hosts: "kuberoll_control_planes", serial: 1, tasks: [{ stage: null }, { kubeadm_upgrade: null }] },
    ]);
    expect((await s.run(`run ${own} --to 1.34.3 --dry-run --json`)).findings()).toEqual(["etcd-version-path etcd-3.6"]);
  });

  it("is accepted one series at a time", async () => {
    const s = scenario({ version: NEW });
    s.world.setMissingImages(["etcd:3.6.11"]);
    const history = etcdHistory(s);
    (await s.upgrade("--to 1.37 --accept etcd-version-path")).exits(0);
    expect([history[0], history.includes("cp1 3.6.11"), s.truth.harms.length]).toEqual(["cp1 3.5.32", false, 1]);
  });

  it("blocks when each member's update would follow another's kubeadm", async () => {
    const s = scenario({ hosts: THREE, version: NEW });
    const tasks = [{ stage: null }, { update_etcd: null }, { kubeadm_upgrade: null }];
    const own = s.write("own.yml", [{ hosts: "kuberoll_control_planes", serial: 1, tasks }]);
    expect((await s.run(`run ${own} --to 1.34.3 --dry-run --json`)).text).toContain("update it first on cp2 and cp3");
  });

  it("warns when a member has gone ahead", async () => {
    const s = scenario({ hosts: THREE, version: NEW });
    runEtcd(s, "3.6.5-0");
    await s.world.advance(180_000);
    expect((await s.plan("--to 1.34.3")).exits(0).findings("warning")).toContain("etcd-version-path etcd-3.6");
  });

  it("is led to by a patch that the run is given", async () => {
    const s = scenario();
    mkdirSync(`${s.directory}/patches`);
    s.write("patches/etcd.yaml", { spec: { containers: [{ name: "etcd", image: "registry.k8s.io/etcd:3.6.5-0" }] } });
    const history = etcdHistory(s);
    (await s.upgrade(`--patches ${s.directory}/patches`)).exits(0);
    expect(history).toEqual(["cp1 3.5.32", "cp1 3.6.5"]);
  });

  it.each([
    ["cp1 w1 w2", "upgrade --yes --to 1.34.3", "3.6.5"],
    [THREE, "upgrade --yes --to 1.34.3", "3.6.5"],
    ["cp1 w1 w2", "abort --yes", "3.5.21"],
  ])("gets back a member that a killed run left down: %s, %s", async (hosts, next, version) => {
    const s = scenario({ hosts, version: NEW });
    const first = s.start("upgrade --yes --json --to 1.34.3");
    s.when(
      () => s.truth.file("cp1", ETCD)?.includes("3.5.32"),
      () => first.kill(),
    );
    await first.done;
    edit(s, "cp1", ETCD, (text) => text.replace("3.5.32-0", "3.5.32-broken"));
    await s.world.advance(31_000);
    expect((await s.run(next)).exits(0).text).toContain("putting back the earlier etcd.yaml");
    expect(s.truth.host("cp1").staticPods.etcd).toMatchObject({ version, ready: true });
  });

  it("is not skipped", async () => {
    const s = scenario({ version: NEW });
    pin(s, "3.7.0-0");
    expect((await s.plan("--to 1.34.3")).text).toContain("only one minor at a time");
  });

  it.each(["cp1", "cp2", "cp3"])(
    "is reached by the same command after a kill as %s's manifest is written",
    async (host) => {
      const s = scenario({ hosts: THREE, version: NEW });
      const first = s.start("upgrade --yes --json --to 1.34.3");
      s.when(
        () => s.truth.file(host, ETCD)?.includes("3.5.32"),
        () => first.kill(),
      );
      (await first.done).exits(KILLED);
      await s.world.advance(31_000);
      (await s.upgrade("--to 1.34.3")).exits(0);
      s.expectUpgraded("1.34.3");
    },
  );
});

describe("a pinned etcd", () => {
  it("of 3.5 lasts until 1.35, and blocks 1.36", async () => {
    const s = scenario({ version: NEW });
    pin(s, "3.5.21-0");
    expect((await s.plan("--to 1.36")).findings()).toEqual(["etcd-too-old cluster"]);
    (await s.upgrade("--to 1.35.2")).exits(0);
    expect((await s.upgrade("--to 1.36 --accept etcd-too-old")).exits(1).text).toContain("etcd did not start");
  });

  it("counts when a patch pins it", async () => {
    const s = scenario({ version: NEW });
    mkdirSync(`${s.directory}/patches`);
    s.write("patches/etcd.yaml", { spec: { containers: [{ name: "etcd", image: "registry.k8s.io/etcd:3.5.21-0" }] } });
    expect((await s.plan(`--to 1.36 --patches ${s.directory}/patches`)).text).toContain(
      "the patch etcd.yaml keeps etcd at 3.5",
    );
  });

  it.each([
    [NEW, "1.34.3", "3.5.21-0", []],
    [NEW, "1.34.3", undefined, ["removed-flag kube-system/kubeadm-config"]],
    [OLD, NEW, "3.6.5-0", ["removed-flag kube-system/kubeadm-config"]],
  ])("from %s to %s at %s has its flags judged by its own version", async (version, to, tag, blockers) => {
    const s = scenario({ version });
    pin(s, tag, { extraArgs: [{ name: "enable-v2", value: "false" }] });
    expect((await s.plan(`--to ${to}`)).findings()).toEqual(blockers);
  });
});

describe("CRI-O's socket", () => {
  const crio = (version) => scenario({ ...all("cp1 w1 w2", { runtime: "cri-o://1.33.4" }), version });
  function moveToConfig(s) {
    edit(s, "w1", FLAGS, (text) => text.replace(/--container-runtime-endpoint=\S+ /, ""));
    edit(s, "w1", CONFIG, (text) => stringify({ ...parse(text), containerRuntimeEndpoint: CRIO }));
  }

  it.each([
    ["only in the kubelet's configuration", NEW, "1.34.3", moveToConfig],
    [
      "blank in instance-config.yaml",
      "1.34.3",
      "1.35.2",
      (s) => edit(s, "w1", INSTANCE, (text) => text.replace(CRIO, "")),
    ],
    ["with no instance-config.yaml", "1.36.2", NEWEST, (s) => s.world.writeFile("w1", INSTANCE, undefined)],
  ])("is carried over when it is %s", async (_, version, to, prepare) => {
    const s = crio(version);
    prepare(s);
    (await s.upgrade(`--to ${to}`)).exits(0);
    s.expectUpgraded(to);
    expect(parse(s.truth.file("w1", INSTANCE)).containerRuntimeEndpoint).toBe(CRIO);
  });

  it("is a hand edit like any other before 1.34", async () => {
    const s = crio(OLD);
    moveToConfig(s);
    expect((await s.plan()).findings()).toEqual(["kubelet-config-edited w1"]);
    (await s.upgrade("--keep-edits")).exits(0);
    s.expectUpgraded();
  });

  it("stops the run before the kubelet's restart if it is lost all the same, also in a second try", async () => {
    const s = crio(NEW);
    moveToConfig(s);
    s.world.writeFile(
      "w1",
      "/etc/kubernetes/patches/kubeletconfiguration.yaml",
      "containerRuntimeEndpoint: unix:///run/other.sock\n",
    );
    for (const _ of [1, 2]) {
      expect((await s.upgrade("--to 1.34.3")).exits(1).text).toContain("would look for its runtime at /run/other.sock");
      expect(s.kubelets().w1).toBe(NEW);
    }
  });
});

it("takes a cgroup v1 host that has opted in past kubeadm's own check, and only that host", async () => {
  const s = scenario({ version: "1.34.3", of: { w1: { cgroupVersion: 1 } } });
  editConfig(s, "kubelet-config", { failCgroupV1: false });
  expect((await s.upgrade("--to 1.36.2")).exits(0).findings("warning")).toContain("cgroup-v1 w1");
  const waiving = s.calls.filter(({ args }) => args[1]?.ignorePreflightErrors?.includes("SystemVerification"));
  expect(new Set(waiving.map(({ host }) => host))).toEqual(new Set(["w1"]));
});

it.each([
  ["1.33.2", NEW, ["kernel-too-old w1"]],
  [NEW, "1.34.3", []],
  ["1.32.2", OLD, []],
])("judges an old kernel from %s to %s as that kubeadm does", async (version, to, blockers) => {
  const s = scenario({ version, of: { w1: { kernel: "4.18.0-553.el8_10.x86_64" } } });
  expect((await s.plan(`--to ${to}`)).findings()).toEqual(blockers);
  (await s.upgrade(`--to ${to} --accept kernel-too-old`)).exits(0);
});

it("sees no hand edit in the FlexVolume mount that kubeadm 1.36 no longer writes", async () => {
  const s = scenario({ version: "1.35.2" });
  const first = s.start("upgrade --yes --json --to 1.36.2");
  s.when(
    () => s.truth.host("cp1").installed.kubeadm === "1.36.2",
    () => first.kill(),
  );
  await first.done;
  await s.world.advance(31_000);
  expect(s.truth.file("cp1", "/etc/kubernetes/manifests/kube-controller-manager.yaml")).toContain("flexvolume-dir");
  (await s.upgrade("--to 1.36.2")).exits(0);
});

describe("a v1beta3 kubeadm-config", () => {
  it.each(["1.30.3", "1.35.2"])("at %s is migrated on the way to 1.37", async (version) => {
    const s = scenario({ version });
    editConfig(s, "kubeadm-config", { apiVersion: "kubeadm.k8s.io/v1beta3" });
    (await s.upgrade("--to 1.37")).exits(0);
    s.expectUpgraded(NEWEST);
  });

  it("blocks when 1.37 would be the first to read it", async () => {
    const s = scenario({ version: "1.36.2" });
    editConfig(s, "kubeadm-config", { apiVersion: "kubeadm.k8s.io/v1beta3" });
    expect((await s.plan("--to 1.37")).findings()).toEqual(["kubeadm-config-outdated kube-system/kubeadm-config"]);
  });
});
