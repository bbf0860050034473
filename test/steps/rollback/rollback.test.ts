import { describe, expect, it } from "vitest";
import { atStep, KILLED, NEW, OLD } from "../../support/scenario.js";
import { ACCEPT, HA, manifest, setUp, upgraded } from "./support.js";

const COMPONENTS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
const CONFIG = "/var/lib/kubelet/config.yaml";
const FLAGS = "/var/lib/kubelet/kubeadm-flags.env";
const INSTANCE = "/var/lib/kubelet/instance-config.yaml";
const cordons = ({ events }) =>
  events.filter(({ type, step }) => type === "step-started" && step === "cordon").map(({ host }) => host);

describe("a finished upgrade", () => {
  it.each(["apt", "dnf", "binary"] as const)("goes back whole with %s, and forward again", async (install) => {
    const it = setUp({ hosts: HA, of: Object.fromEntries(HA.split(" ").map((name) => [name, { install }])) });
    const { truth } = it;
    const picture = () => [
      truth.hosts().map(({ name, held }) => [held, COMPONENTS.map((part) => truth.file(name, manifest(part)))]),
      [it.image("coredns"), it.image("kube-proxy"), it.stored("kubeadm-config")],
    ];
    const before = picture();
    (await it.upgrade()).exits(0);
    expect(picture()).not.toEqual(before);

    const order: string[] = [];
    it.world.observe(() => {
      const back = truth
        .hosts()
        .flatMap(({ name, kubelet, staticPods }) => [
          ...(kubelet === OLD ? [name] : []),
          ...Object.entries(staticPods).flatMap(([pod, { version }]) => (version === OLD ? `${pod} ${name}` : [])),
        ]);
      if (it.image("kube-proxy")?.endsWith(OLD)) back.push("kube-proxy");
      order.push(...back.filter((part) => !order.includes(part)));
    });
    const { summary } = (await it.rollBack()).exits(0);
    it.expectUpgraded(OLD);
    expect(picture()).toEqual(before);
    const planes = ["cp1", "cp2", "cp3"];
    expect(order).toEqual([
      ...["w1", "w2", ...planes, "kube-proxy"],
      ...planes.flatMap((name) => [`kube-scheduler ${name}`, `kube-controller-manager ${name}`]),
      ...planes.map((name) => `kube-apiserver ${name}`),
    ]);
    expect([it.mostCordoned(), summary.backups[0].kind, summary.wayBack]).toEqual([1, "etcd", undefined]);

    expect((await it.dryRun("")).exits(0).json.steps).toEqual([]);
    (await it.upgrade()).exits(0);
    it.expectUpgraded(NEW);
  });

  it("takes only the workers of --limit back, with no consent", async () => {
    const it = await upgraded();
    const command = (await it.rollBack("--limit w1")).exits(0);
    expect([it.kubelets(), cordons(command)]).toEqual([{ cp1: NEW, w1: OLD, w2: NEW }, ["w1"]]);
    expect([it.truth.host("w1").installed.kubeadm, it.truth.configuredVersion]).toEqual([OLD, NEW]);
    expect(it.image("kube-proxy")).toContain(NEW);
    (await it.upgrade()).exits(0);
    it.expectUpgraded();
  });

  it("takes a patch release back with no consent", async () => {
    const it = await upgraded({ version: "1.32.1" }, "--to 1.32.3");
    (await it.rollBack("")).exits(0);
    it.expectUpgraded("1.32.1");
  });

  it("keeps hand edits, patches' work, and settings made since", async () => {
    const it = await upgraded();
    it.edit("cp1", manifest(), (text) => `# ours\n${text.replace(/( +- )--secure-port/, "$1--v=2\n$&")}`);
    it.edit("w1", CONFIG, (text) => `${text}maxPods: 250\n`);
    it.storeText("kubeadm-config", "ClusterConfiguration", (text) => `${text}clusterName: shop\n`);
    await it.world.advance(60_000);
    (await it.rollBack()).exits(0);
    expect(it.truth.file("cp1", manifest())).toMatch(/^# ours\n.*--v=2.*:v1\.32\.3/s);
    expect(it.truth.file("w1", CONFIG)).toContain("maxPods: 250");
    expect(it.stored("kubeadm-config")?.ClusterConfiguration).toContain("clusterName: shop");
  });

  it("carries over what the earlier kubeadm writes differently", async () => {
    const it = await upgraded();
    it.edit("cp1", manifest("kube-scheduler"), (text) => text.replace("cpu: 100m", "cpu: 300m"));
    await it.world.advance(60_000);
    const asEarlier = ({ path, content }) => ({
      path,
      content: content
        .replace(/( +- )--leader-elect=true/, "$&\n$1--profiling=true")
        .replace("/livez", "/healthz")
        .replace("cpu: 100m", "cpu: 50m"),
    });
    const alter = (host) => ({
      askKubeadm: async (...args) => {
        const reply = await host.askKubeadm(...args);
        return { ...reply, manifests: reply.manifests.map(asEarlier) };
      },
    });
    (await it.rollBack(ACCEPT, { alter })).exits(0);
    expect(it.truth.file("cp1", manifest("kube-scheduler"))).toMatch(/--profiling=true.*\/healthz.*cpu: 300m/s);
  });

  it("drops the blanks that the earlier kubelet does not know, and keeps what someone set", async () => {
    const it = await upgraded({ version: "1.31.4" }, "--to 1.32.3");
    it.edit("w1", CONFIG, (text) => `${text}singleProcessOOMKill: null\n`);
    it.edit("w2", CONFIG, (text) => `${text}singleProcessOOMKill: true\n`);
    it.storeText("kubelet-config", "kubelet", (text) => `${text}singleProcessOOMKill: null\n`);
    const { text } = (await it.rollBack()).exits(0);
    expect(`${it.truth.file("w1", CONFIG)}${it.stored("kubelet-config")?.kubelet}`).not.toContain("singleProcess");
    expect(it.truth.file("w2", CONFIG)).toContain("singleProcessOOMKill: true");
    expect(text).toContain("The v1.31.4 kubelet ignores singleProcessOOMKill");
  });

  it("leaves etcd at its later minor, and gives kubeadm 1.33 its runtime's socket back", async () => {
    const it = await upgraded({ version: "1.33.3", of: { w1: { runtime: "cri-o://1.33.0" } } }, "--to 1.34.3");
    const etcd = it.truth.file("cp1", manifest("etcd"));
    expect(it.truth.file("w1", FLAGS)).not.toContain("crio");
    const command = (await it.rollBack()).exits(0);
    expect(command.findings("info")).toContain("etcd-stays cluster");
    expect([it.truth.file("cp1", manifest("etcd")), it.truth.file("w1", INSTANCE)]).toEqual([etcd, undefined]);
    expect(it.truth.file("w1", FLAGS)).toContain("--container-runtime-endpoint=unix:///var/run/crio/crio.sock");
    (await it.upgrade("--to 1.33.4")).exits(0);
    expect(it.truth.file("cp1", manifest("etcd"))).toBe(etcd);
    (await it.upgrade("--to 1.34.3")).exits(0);
    it.expectUpgraded("1.34.3");
  });

  it("stores kubeadm-config in the form that 1.30 reads", async () => {
    const it = await upgraded({ version: "1.30.3" }, "--to 1.31.4");
    (await it.rollBack()).exits(0);
    expect(it.stored("kubeadm-config")?.ClusterConfiguration).toContain("kubeadm.k8s.io/v1beta3");
    it.expectUpgraded("1.30.3");
  });

  it("leaves a CoreDNS that is newer than kubeadm's, and a pinned etcd", async () => {
    const it = await upgraded();
    const path = "/apis/apps/v1/namespaces/kube-system/deployments/coredns";
    const { spec } = it.world.request({ method: "GET", path }).body;
    const containers = [{ ...spec.template.spec.containers[0], image: "registry.k8s.io/coredns/coredns:v1.13.9" }];
    it.patch(path, { spec: { template: { spec: { containers } } } });
    it.storeText("kubeadm-config", "ClusterConfiguration", (text) =>
      text.replace("local: {}", "local: { imageTag: 3.5.21-0 }"),
    );
    await it.world.advance(60_000);
    (await it.rollBack()).exits(0);
    expect([it.image("coredns"), it.truth.host("cp1").manifests.etcd]).toEqual([containers[0].image, "3.5.21"]);
  });

  it("cures a worker whose new kubelet has died, before any other", async () => {
    const it = await upgraded();
    it.world.stopKubelet("w2");
    await it.world.advance(120_000);
    const command = (await it.rollBack("--limit w1,w2")).exits(0);
    expect([it.kubelets(), cordons(command), it.cordoned()]).toEqual([
      { cp1: NEW, w1: OLD, w2: OLD },
      ["w2", "w1"],
      [],
    ]);
  });

  it("cures a control plane whose kubelet has died, once that is accepted", async () => {
    const it = await upgraded({ hosts: HA });
    it.world.stopKubelet("cp2");
    await it.world.advance(120_000);
    expect((await it.dryRun()).findings()).toEqual(["control-plane-unready cp2"]);
    const command = (await it.rollBack(`${ACCEPT},control-plane-unready`)).exits(0);
    expect(cordons(command)).toEqual(["w1", "w2", "cp2", "cp1", "cp3"]);
    it.expectUpgraded(OLD);
  });

  it.each([
    [OLD, NEW, "kubeadm", "192.0.2.1"],
    [OLD, NEW, "kind", "192.0.2.1"],
    [NEW, "1.34.3", "kubeadm", undefined],
  ])(
    "back at %s from %s, has a control plane's kubelet of %s's report to the endpoint as it did",
    async (version, to, builder, endpoint) => {
      const it = await upgraded({ version, of: { cp1: { builder } } }, `--to ${to}`);
      const own = it.truth.file("cp1", manifest())?.match(/--advertise-address=(.*)/)?.[1];
      it.world.writeFile("cp1", "/etc/kubernetes/kubelet.conf", `    server: https://${own}:6443\n`);
      (await it.rollBack()).exits(0);
      expect(it.truth.file("cp1", "/etc/kubernetes/kubelet.conf")).toBe(
        `    server: https://${endpoint ?? own}:6443\n`,
      );
    },
  );

  it("returns to the later kubelet if the earlier one does not start", async () => {
    const it = await upgraded();
    it.world.breakKubelet("w1", OLD);
    const { summary } = (await it.rollBack()).exits(1);
    expect(summary.failure.details.join()).toContain(`The v${NEW} kubelet and its configuration are back`);
    expect([it.kubelets(), it.cordoned()]).toEqual([{ cp1: NEW, w1: NEW, w2: NEW }, []]);
  });
});

describe("an unfinished upgrade", () => {
  it.each([
    ["cp1", "kubeadm_upgrade"],
    ["cp2", "kubeadm_upgrade"],
    ["cp2", "restart_kubelet"],
    ["w1", "install_kubelet"],
    ["w1", "settle"],
    ["w2", "drain"],
  ])("goes back from a kill on %s at %s", async (host, step) => {
    const it = setUp({ hosts: HA });
    const delayMs = step === "kubeadm_upgrade" ? 45_000 : 500;
    (
      await it.upgrade(
        "",
        atStep(host, step, (command) => it.world.after(delayMs, () => command.kill())),
      )
    ).exits(KILLED);
    const { events } = (await it.rollBack()).exits(0);
    expect(events.find(({ plan }) => plan).plan.replaces.stoppedAt).toMatchObject([{ host }]);
    it.expectUpgraded(OLD);
    expect(it.truth.hosts().flatMap(({ staged }) => staged)).toEqual([]);
  });

  it("keeps a sick node out until it has its earlier kubelet", async () => {
    const it = setUp();
    (
      await it.upgrade(
        "",
        atStep("w1", "settle", () => it.world.sicken("w1", "no-pods")),
      )
    ).exits(1);
    expect(it.cordoned()).toEqual(["w1"]);
    it.when(
      () => it.kubelets().w1 === OLD,
      () => it.world.sicken("w1", undefined),
    );
    const seen: unknown[] = [];
    it.when(
      () => it.cordoned().length === 0,
      () => seen.push(it.kubelets().w1),
    );
    (await it.rollBack("--limit w1")).exits(0);
    expect([seen, it.marks()]).toEqual([[OLD], []]);
  });

  it("drains no worker on which only kubeadm has run", async () => {
    const it = setUp({ version: "1.33.4" });
    let seen = 0;
    const onEvent = (event, command) => {
      if (event.type === "step-started" && event.step === "back_up" && ++seen === 2) command.kill();
    };
    (await it.upgrade("--to 1.35.2", { onEvent })).exits(KILLED);
    expect(it.marks()).toContain("w1 kuberoll.io/kubeadm-ahead");
    expect(cordons((await it.rollBack()).exits(0))).toEqual([]);
    it.expectUpgraded("1.33.4");
    expect(it.truth.file("w1", INSTANCE)).toBeUndefined();
  });

  it("can still be resumed after a rollback that was blocked", async () => {
    const it = setUp();
    (
      await it.upgrade(
        "",
        atStep("w1", "settle", (command) => command.kill()),
      )
    ).exits(KILLED);
    expect((await it.rollBack("")).exits(3).findings()).toEqual(["minor-downgrade cluster"]);
    expect((await it.rollBack("--limit w2")).exits(3).findings()).toContain("unfinished-run w1");
    (await it.upgrade()).exits(0);
  });
});

describe("an unfinished rollback", () => {
  it.each([
    ["w1", "install_kubelet", 2000],
    ["cp1", "roll_back_addons", 1000],
    ["cp1", "roll_back_controllers", 3000],
    ["cp1", "roll_back_api_server", 4000],
    ["cp1", "install_kubeadm", 1000],
  ])("is finished by the same command after a kill on %s at %s", async (host, step, delayMs) => {
    const it = await upgraded();
    const kill = atStep(host, step, (command) => it.world.after(delayMs, () => command.kill()));
    (await it.rollBack(ACCEPT, kill)).exits(KILLED);
    (await it.rollBack()).exits(0);
    it.expectUpgraded(OLD);
  });

  it("blocks an upgrade until it is given up", async () => {
    const it = await upgraded();
    (
      await it.rollBack(
        ACCEPT,
        atStep("w2", "cordon", (command) => command.signal()),
      )
    ).exits(130);
    expect((await it.upgrade()).exits(3).findings()).toEqual(["unfinished-run cluster"]);
    expect((await it.run("status")).text).toContain(`Roll back to v${OLD} is unfinished`);
    (await it.run("abort --yes")).exits(0);
    (await it.upgrade()).exits(0);
    it.expectUpgraded();
  });
});

it("leaves no kubelet newer than an API server, whatever a playbook says", async () => {
  const it = await upgraded();
  const tasks = [{ stage: null }, { roll_back_api_server: null }];
  const file = it.write("own.yml", [
    { hosts: "cp1", tasks },
    { hosts: "all", tasks: [{ stage: null }, { install_kubelet: null }, { restart_kubelet: null }] },
  ]);
  const { summary } = (await it.run(`run ${file} --yes --json ${ACCEPT}`)).exits(1);
  expect(summary.failure.message).toMatch(/the kubelet on cp1.* would be newer than its API server/);
  expect(it.truth.host("cp1").manifests["kube-apiserver"]).toBe(NEW);

  const mixed = it.write("mixed.yml", [{ hosts: "cp1", tasks: [...tasks, { kubeadm_upgrade: null }] }]);
  expect((await it.run(`run ${mixed} --yes`)).exits(2).text).toContain("steps of an upgrade and of a rollback");
});
