import { describe, expect, it } from "vitest";
import { atStep, KILLED, NEW, OLD } from "../../support/scenario.js";
import { ACCEPT, HA, manifest, setUp, upgraded } from "./support.js";

const TO_1_33 = `${ACCEPT} --to 1.33.4`;
const gpu = { apiVersion: "resource.k8s.io/v1", kind: "DeviceClass", metadata: { name: "gpu.example.com" } };
const messageOf = ({ json }, id: string) => json.findings.find((finding) => finding.id === id)?.message;
const withFlag = (flag: string) => (text: string) => text.replace(/( +- )--secure-port/, `$1${flag}\n$&`);

describe("where it goes", () => {
  it("is where the last upgrade came from, whatever kube_version says, and shows each change", async () => {
    const it = await upgraded({ vars: { kube_version: NEW } });
    const writes = it.writes().length;
    const plan = (await it.dryRun()).exits(0).json;
    expect([plan.from, plan.path, it.writes().length]).toEqual([NEW, [OLD], writes]);
    expect([...plan.nodes.at(-1).versions, ...plan.addons].map(({ component, to }) => `${component} ${to}`)).toEqual([
      ...["kubelet", "kube-apiserver", "kube-controller-manager", "kube-scheduler"].map((name) => `${name} ${OLD}`),
      ...["etcd 3.5.16", `kube-proxy ${OLD}`, "coredns 1.11.3"],
    ]);
  });

  it("is the control plane's own origin, though lagging workers followed from another", async () => {
    const it = await upgraded({ of: { w2: { version: "1.32.1" } } }, "--limit cp1,w1");
    (await it.upgrade()).exits(0);
    const targetOf = async (flags) => (await it.dryRun(flags)).json.path[0];
    expect([await targetOf(ACCEPT), await targetOf("--limit w1"), await targetOf("--limit w2")]).toEqual([
      OLD,
      OLD,
      "1.32.1",
    ]);
  });

  it("is nowhere for a control plane that the last upgrade left, or that something else has upgraded since", async () => {
    const lagging = await upgraded({ version: NEW, of: { w1: { version: "1.33.3" } } });
    expect((await lagging.dryRun("")).exits(2).text).toContain("Name the workers to take back");

    const it = await upgraded({ version: "1.32.1" }, `--to ${OLD}`);
    const history = [...it.truth.host("cp1").history];
    (await it.upgrade()).exits(0);
    const command = await it.rollBack(ACCEPT, { alter: () => ({ readHistory: async () => history }) });
    expect(command.exits(2).text).toContain("does not tell");
  });

  it("takes a minor for the patch that the cluster had", async () => {
    const it = await upgraded({ version: "1.32.1" });
    expect((await it.dryRun(`${ACCEPT} --to 1.32`)).json.path).toEqual(["1.32.1"]);
  });

  it("is not told by the history of another cluster that these hosts once were", async () => {
    const it = await upgraded();
    const ofAnother = (line) => JSON.stringify({ ...JSON.parse(line), clusterId: "another" });
    const alter = (host) => ({ readHistory: async () => (await host.readHistory()).map(ofAnother) });
    expect((await it.rollBack(ACCEPT, { alter })).exits(2).text).toContain("Give the version to return to");
  });

  it("must be given where the history does not tell, and may not be ahead", async () => {
    const it = setUp({ version: NEW });
    expect((await it.dryRun()).exits(2).text).toContain("Give the version to return to");
    expect((await it.dryRun("--to 1.34.3")).exits(2).text).toContain("kuberoll upgrade --to 1.34.3");
    expect((await it.dryRun(`${ACCEPT} --to 1.32`)).exits(0).json.path).toEqual([OLD]);
    expect((await it.upgrade(`--to ${OLD}`)).exits(2).text).toContain("kuberoll rollback");
  });
});

describe("what blocks it", () => {
  it("a control plane's second minor, also in two goes, but not a worker's", async () => {
    const it = await upgraded({}, "--to 1.34.3");
    expect((await it.dryRun()).exits(3).findings()).toEqual(["rollback-too-far cluster"]);
    (await it.dryRun("--limit w1,w2")).exits(0);
    (await it.rollBack(`${ACCEPT} --to 1.33`)).exits(0);
    expect((await it.dryRun(`${ACCEPT} --to ${OLD}`)).exits(3).findings()).toEqual(["rollback-too-far cluster"]);
  });

  it("that second minor, though the first rollback began with an older worker", async () => {
    const it = setUp({ version: "1.34.3", of: { w1: { version: NEW }, w2: { version: NEW } } });
    (
      await it.rollBack(
        "--to 1.33.3 --limit w1",
        atStep("w1", "settle", (command) => command.kill()),
      )
    ).exits(KILLED);
    (await it.rollBack(`${ACCEPT} --to 1.33.3`)).exits(0);
    expect((await it.dryRun(`${ACCEPT} --to ${OLD}`)).exits(3).findings()).toEqual(["rollback-too-far cluster"]);
  });

  it("a control plane whose static pods would stay ahead", async () => {
    const it = setUp({
      hosts: HA,
      version: NEW,
      of: Object.fromEntries(HA.split(" ").map((name) => [name, { version: OLD, controlPlaneVersion: NEW }])),
    });
    const plan = await it.dryRun(`${ACCEPT} --to ${OLD} --limit cp1,cp2`);
    expect(plan.exits(3).findings()).toEqual(["control-plane-left-out cp3"]);
  });

  it("a kubelet that would be over three minors behind", async () => {
    const it = setUp({ version: "1.34.3" });
    (await it.dryRun("--limit w1 --to 1.31.4")).exits(0);
    expect((await it.dryRun("--limit w1 --to 1.30.3")).exits(3).findings()).toEqual(["version-skew w1"]);
  });

  it("a kubelet that stays ahead of the API servers", async () => {
    const it = await upgraded({ hosts: HA });
    const plan = (await it.dryRun(`${ACCEPT} --limit cp*,w1`)).exits(3);
    expect([plan.findings(), messageOf(plan, "kubelets-first")]).toEqual([
      ["kubelets-first cluster"],
      expect.stringContaining("leaves w2 newer"),
    ]);
    (await it.rollBack("--limit w2")).exits(0);
    (await it.dryRun(`${ACCEPT} --limit cp*,w1`)).exits(0);
  });

  it("an object of a kind that the earlier minor does not serve, unless only workers go back", async () => {
    const it = setUp({ version: "1.34.3", applied: [gpu] });
    const plan = (await it.dryRun(TO_1_33)).exits(3);
    expect([plan.findings(), messageOf(plan, "object-unreadable")]).toEqual([
      ["object-unreadable deviceclasses.resource.k8s.io"],
      "1.33 cannot read DeviceClass gpu.example.com.",
    ]);
    (await it.dryRun("--to 1.33.4 --limit w1")).exits(0);
    (await it.dryRun("--to 1.34.1")).exits(0);
    (await it.rollBack(`${TO_1_33} --accept object-unreadable`)).exits(0);
  });

  it.each([
    ["resource.k8s.io/v1beta1=true", 0],
    ["api/beta=true", 0],
    ["api/beta=true,resource.k8s.io/v1beta1=false,resource.k8s.io/v1beta2=false", 3],
    ["storage.k8s.io/v1beta1=true", 3],
  ])("that object with --runtime-config=%s: exit %i", async (setting, code) => {
    const it = setUp({ version: "1.34.3", applied: [gpu] });
    it.edit("cp1", manifest(), withFlag(`--runtime-config=${setting}`));
    await it.world.advance(60_000);
    (await it.dryRun(TO_1_33)).exits(code);
  });

  it("a ServiceCIDR of one's own, but not what the API server makes for Services", async () => {
    const object = (kind, name, labels?) => ({ apiVersion: "networking.k8s.io/v1", kind, metadata: { name, labels } });
    const own = [
      object("ServiceCIDR", "kubernetes"),
      object("IPAddress", "10.96.0.1", { "ipaddress.kubernetes.io/managed-by": "ipallocator.k8s.io" }),
    ];
    const dryRun = (applied) => setUp({ version: NEW, applied }).dryRun(`${ACCEPT} --to ${OLD}`);
    (await dryRun(own)).exits(0);
    const plan = (await dryRun([...own, object("ServiceCIDR", "extra")])).exits(3);
    expect(messageOf(plan, "object-unreadable")).toBe("1.32 cannot read ServiceCIDR extra.");
  });

  it("such an object that was made while the workers went back", async () => {
    const it = setUp({ version: "1.34.3" });
    const alter = (host) => ({
      apiGet: async (path, ...rest) =>
        path.includes("/v1/deviceclasses") && it.kubelets().w2 === NEW
          ? { status: 200, body: { metadata: {}, items: [gpu] } }
          : host.apiGet(path, ...rest),
    });
    const { summary } = (await it.rollBack(TO_1_33, { alter })).exits(1);
    expect(summary.failure.details).toEqual(["1.33 cannot read DeviceClass gpu.example.com."]);
    expect(it.truth.host("cp1").manifests["kube-apiserver"]).toBe("1.34.3");
  });

  it.each([
    ["--feature-gates=PodCertificateRequest=true", "removed-feature-gate", "PodCertificateRequest (new in 1.34)"],
    ["--runtime-config=resource.k8s.io/v1=true", "removed-runtime-config", "resource.k8s.io/v1 (new in 1.34)"],
    ["--feature-gates=UserNamespacesSupport=true", undefined, undefined],
  ])("the setting %s, if it is new", async (flag, id, words) => {
    const it = setUp({ version: "1.34.3" });
    it.edit("cp1", manifest(), withFlag(flag));
    await it.world.advance(60_000);
    const plan = await it.dryRun(TO_1_33);
    expect(plan.findings()).toEqual(id ? [`${id} cp1`] : []);
    if (id) expect(messageOf(plan, id)).toContain(words);
  });

  it("a setting that only the earlier program refuses, before any node is touched", async () => {
    const it = setUp({ version: "1.34.3" });
    const alter = (host) => ({
      askKubelet: (version, { args, config }) =>
        host.askKubelet(version, { args: [...args, "--no-such-flag"], config }),
    });
    const { summary } = (await it.rollBack(TO_1_33, { alter })).exits(1);
    expect([summary.failure.message, it.mostCordoned()]).toEqual([
      expect.stringContaining("v1.33.4 kubelet would not"),
      0,
    ]);
  });

  it("packages or images that are gone", async () => {
    const it = await upgraded();
    expect((await it.dryRun("--to 1.32.9 --limit w1")).exits(3).findings()).toEqual(["package-missing w1"]);
    it.world.setMissingImages([`kube-scheduler:v${OLD}`]);
    expect(messageOf((await it.dryRun()).exits(3), "image-missing")).toContain(`kube-scheduler:v${OLD}`);
    (await it.rollBack("--limit w1")).exits(0);
  });
});

describe("an upgrade's way back", () => {
  const wayBack = async (it, flags: string) => (await it.plan(flags)).json.wayBack?.command.replace(/ -i \S+$/, "");

  it.each([
    ["--to 1.32.3", "--to 1.32.1"],
    ["--to 1.33.4", `--to 1.32.1 ${ACCEPT}`],
    ["--to 1.34.3", `--to 1.33.4 ${ACCEPT}`],
  ])("from %s is %s", async (flags, back) => {
    expect(await wayBack(setUp({ version: "1.32.1" }), flags)).toBe(`kuberoll rollback ${back}`);
  });

  it("spares the control planes that an earlier run upgraded, and works as printed", async () => {
    const it = await upgraded({}, "--limit cp1");
    const { summary } = (await it.upgrade()).exits(0);
    const [, words] = summary.wayBack.command.match(/^kuberoll (.*) -i \S+hosts\.yml$/);
    expect(words).toBe(`rollback --to ${OLD} --limit w1,w2`);
    (await it.run(`${words} --yes`)).exits(0);
    expect(it.kubelets()).toEqual({ cp1: NEW, w1: OLD, w2: OLD });
  });

  it("leaves out a worker that was there already, also once resumed beside --with", async () => {
    const it = await upgraded({}, "--limit cp1,w2");
    const stop = atStep("w1", "drain", (command) => command.signal());
    expect(await wayBack(it, "")).toBe(`kuberoll rollback --to ${OLD} --limit w1`);
    (await it.upgrade("--with reboot --limit cp1,w1", stop)).exits(130);
    const { summary } = (await it.upgrade("--with reboot --limit cp1,w1")).exits(0);
    expect(summary.wayBack.command).toContain(`--to ${OLD} --limit w1 -i`);
  });

  it("names many workers by a pattern", async () => {
    const hosts = `cp1 ${Array.from({ length: 13 }, (_, at) => `w${at}`).join(" ")}`;
    const it = setUp({ hosts, of: { cp1: { version: NEW } } });
    it.storeText("kubeadm-config", "ClusterConfiguration", (text) => text.replace(OLD, NEW));
    expect(await wayBack(it, "")).toBe(`kuberoll rollback --to ${OLD} --limit 'all,!cp1'`);
  });

  it("takes no password from -e with it", async () => {
    const command = await wayBack(setUp(), "-e src=https://u:topsecret@mirror.test/x");
    expect([command.includes("topsecret"), command.includes("src:?")]).toEqual([false, true]);
  });

  it("is that of the first minor while a longer upgrade has come no further", async () => {
    const it = setUp({ hosts: HA });
    const stop = atStep("cp1", "kubeadm_upgrade", (command) => command.signal(), "step-finished");
    const { summary } = (await it.upgrade("--to 1.34.3", stop)).exits(130);
    expect(summary.wayBack.command).toContain(`--to ${OLD} ${ACCEPT}`);
    expect((await it.rollBack(`${ACCEPT} --to ${NEW}`)).exits(3).findings()).toEqual(["unfinished-run cluster"]);
  });

  it("is the same after a resumption, and is in the plan, its Markdown and the summary", async () => {
    const it = setUp();
    const command = `kuberoll rollback --to ${OLD} ${ACCEPT} -i`;
    expect((await it.run(`plan --to ${NEW} --markdown`)).text).toContain(command);
    (
      await it.upgrade(
        "",
        atStep("w2", "drain", (running) => running.kill()),
      )
    ).exits(KILLED);
    expect((await it.run(`upgrade --to ${NEW} --yes`)).exits(0).text.split(`The way back ${command}`)).toHaveLength(3);
  });
});
