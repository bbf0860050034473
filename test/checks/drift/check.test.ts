import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { expectedAddons } from "../../../src/checks/drift/addons.js";
import { checkDrift } from "../../../src/checks/drift/check.js";
import { readDrift } from "../../../src/survey/read-drift.js";
import { blockers, brief, check, edit, KUBELET, manifests, member, onHost, replaceFlag, survey } from "./support.js";

const addFlag = (one, flag) => edit(one, "kube-apiserver", ({ command }) => command.push(flag));
const flagPatch = (name, value) => ({
  name,
  content: JSON.stringify([{ op: "add", path: "/spec/containers/0/command/-", value }]),
});

describe("no false alarms", () => {
  it.each(["1.30.3", "1.32.3", "1.34.3"])("on a clean cluster at %s", async (version) => {
    expect(await check(survey([member("cp1", version), member("w1", version)]))).toEqual([]);
  });

  it.each([
    ["1.31.4", "1.32.3"],
    ["1.33.4", "1.34.3"],
  ])("on manifests of %s with kubeadm %s installed", async (version, kubeadm) => {
    const cp = member("cp1", version);
    cp.facts.node.versions.kubeadm = kubeadm;
    expect(await check(survey([cp]))).toEqual([]);
    addFlag(cp, "--profiling=false");
    expect(brief(await check(survey([cp])))).toEqual(["blocker manifest-edited cp1"]);
  });

  it("on a joined etcd member, reordered flags and a CA folder that the host has lost", async () => {
    const cp = member("cp2");
    replaceFlag(cp, "etcd", "--initial-cluster", "--initial-cluster=a=b,c=d", "--initial-cluster-state=existing");
    replaceFlag(cp, "kube-apiserver", "--secure-port");
    edit(cp, "kube-apiserver", (container, pod) => {
      container.command.splice(1, 0, "--secure-port", "6443");
      container.resources.requests.cpu = 0.25;
      container.volumeMounts.push({ name: "etc-pki", mountPath: "/etc/pki", readOnly: true });
      pod.spec.volumes.push({ name: "etc-pki", hostPath: { path: "/etc/pki" } });
    });
    expect(await check(survey([cp]))).toEqual([]);
  });

  it("on a kubelet file that another kubeadm wrote", async () => {
    const worker = member("w1");
    worker.facts.node.kubelet.args = ["--container-runtime-endpoint=unix:///run/crio.sock"];
    worker.facts.node.kubelet.config.content = `${KUBELET.replace('""', "unix:///run/crio.sock").replace("5m0s", "300s")}
crashLoopBackOff: {}
imageMaximumGCAge: 0s
logging: {flushFrequency: 0, options: {text: {infoBufferSize: "0"}}}
resolvConf: /run/systemd/resolve/resolv.conf`;
    expect(await check(survey([worker]))).toEqual([]);
  });

  it("on CoreDNS that was scaled, restarted and filled in by the API", async () => {
    const found = survey([member("cp1")]);
    const { spec } = found.cluster.value.addons.coreDns;
    Object.assign(spec, { replicas: 9, revisionHistoryLimit: 10 });
    spec.template.metadata.annotations = { "kubectl.kubernetes.io/restartedAt": "2025-01-01T00:00:00Z" };
    const [container] = spec.template.spec.containers;
    container.image += ":v1.11.3";
    container.ports.push({ name: "readiness-probe", containerPort: 8181, protocol: "TCP" });
    container.readinessProbe = {
      httpGet: { path: "/ready", port: "readiness-probe", scheme: "HTTP" },
      periodSeconds: 10,
    };
    expect(await check(found)).toEqual([]);
  });

  it("on Kubespray's own files", async () => {
    const cp = member("cp2");
    cp.facts.node.builder = "kubespray";
    cp.facts.node.kubelet.config = { path: "/etc/kubernetes/kubelet-config.yaml", content: "maxPods: 7" };
    replaceFlag(cp, "kube-apiserver", "--etcd-certfile", "--etcd-certfile=/etc/ssl/etcd/ssl/node-cp2.pem");
    const found = survey([cp]);
    found.cluster.value.addons.coreDns.spec.template.spec.dnsPolicy = "None";
    expect(await check(found)).toEqual([]);
    expect(expectedAddons(found)).toEqual({ kubeProxy: true, coreDns: false });
    expect(brief(await check(found, { path: ["1.31.4"] }))).toContain("warning addon-restored kube-system/coredns");
  });

  it("on settings that are wished for and not yet applied, which --keep-edits must not cancel", async () => {
    const cp = member("cp1");
    cp.facts.node.patches = onHost([flagPatch("kube-scheduler+json.yaml", "--v=4")]);
    const found = survey([cp], { apiServer: { extraArgs: [{ name: "v", value: "2" }] } });
    found.cluster.value.configMaps["kubelet-config"].data.kubelet += "maxPods: 200\n";
    const pending = "warning config-pending cp1";
    expect(brief(await check(found, { keepEdits: true }))).toEqual([
      pending,
      pending,
      pending,
      "info patches-in-use cp1",
    ]);
  });

  it("on a patch that is in use", async () => {
    const cp = member("cp1");
    const patches = [flagPatch("kube-apiserver0+json.yaml", "--profiling=false")];
    Object.assign(cp.facts.node, { patches: onHost(patches), manifests: manifests("1.32.3", { patches }) });
    expect(brief(await check(survey([cp])))).toEqual(["info patches-in-use cp1"]);
  });
});

describe("hand edits", () => {
  function edited() {
    const [cp, worker] = [member("cp1"), member("w1")];
    addFlag(cp, "--audit-log-maxage=7");
    worker.facts.node.kubelet.config.content += "maxPods: 50\n";
    const path = "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf";
    Object.assign(worker.facts.node.kubelet, {
      unitFiles: [
        { path, content: '[Service]\nEnvironment="KEY=hunter2" "KUBELET_EXTRA_ARGS=--v=4 --token=hunter3"\n' },
      ],
      editedPackageFiles: [path],
    });
    const found = survey([cp, worker, member("w2")]);
    found.cluster.value.addons.coreDns.spec.template.spec.containers[0].resources.limits.memory = "1Gi";
    return found;
  }

  it("block, each with a diff and what accepting it means", async () => {
    const findings = await check(edited());
    expect(brief(findings)).toEqual([
      "blocker manifest-edited cp1",
      "blocker kubelet-config-edited w1",
      "blocker kubelet-unit-edited w1",
      "blocker coredns-edited kube-system/coredns",
    ]);
    const added = [
      /^\+ +- --audit-log-maxage=7$/m,
      /^\+maxPods: 50$/m,
      /^\+Environment=.*--v=4/m,
      /^\+ +memory: 1Gi$/m,
    ];
    for (const [at, finding] of findings.entries()) {
      expect(finding.diff).toMatch(added[at]);
      expect(finding.ifAccepted).toContain("lost");
    }
  });

  it("are only noted with --keep-edits", async () => {
    const findings = await check(edited(), { keepEdits: true });
    expect(findings.map(({ id }) => id)).toEqual(Array(4).fill("edit-kept"));
  });

  it("show no secret, yet show that one has changed", async () => {
    const found = edited();
    const [cp] = found.members;
    addFlag(cp, "--oidc-client-secret=hunter4");
    addFlag(cp, "--webhook=https://me:hunter5@example.invalid/x");
    const secret = (value) => `spec: {containers: [{name: kube-scheduler, env: [{name: A, value: ${value}}]}]}`;
    cp.facts.node.patches = onHost([{ name: "kube-scheduler.yaml", content: secret("hunter6") }]);
    edit(cp, "kube-scheduler", ({ env }) => env.push({ name: "A", value: "hunter7" }));
    const text = JSON.stringify(await check(found));
    expect(text).not.toContain("hunter");
    expect(text).toContain("*** (edited)");
  });

  it("include a proxy variable that only one manifest has", async () => {
    const cp = member("cp1");
    cp.facts.node.manifests = manifests("1.32.3", { environment: { no_proxy: "a" } });
    expect(await check(survey([cp]))).toEqual([]);
    edit(cp, "kube-apiserver", ({ env }) => env.push({ name: "HTTPS_PROXY", value: "b" }));
    expect((await check(survey([cp]))).map(({ message }) => message)).toEqual([
      expect.stringMatching(/apiserver.*HTTPS_PROXY/),
    ]);
  });

  it("still block where no patch can carry them", async () => {
    const cp = member("cp1");
    edit(cp, "kube-scheduler", (container) => {
      container.image = "mirror.invalid/kube-scheduler:v1.32.3";
    });
    replaceFlag(cp, "etcd", "--snapshot-count");
    const fixes = async (path) => blockers(await check(survey([cp]), { keepEdits: true, path })).map(({ fix }) => fix);
    expect(await fixes(["1.33.4"])).toEqual([expect.stringContaining("imageRepository")]);
    expect((await fixes(["1.33.4", "1.34.3"]))[1]).toContain("only by its position");
  });

  it("to CoreDNS block unless every control plane has the patch", async () => {
    const found = survey([member("cp1"), member("cp2")]);
    found.cluster.value.addons.coreDns.spec.template.spec.dnsPolicy = "None";
    const files = [{ name: "corednsdeployment.yaml", content: "spec: {template: {spec: {dnsPolicy: None}}}" }];
    expect(blockers(await check(found, { patches: { all: [], hosts: { cp1: files } } }))).toHaveLength(1);
    expect(blockers(await check(found, { patches: { all: files, hosts: {} } }))).toEqual([]);
  });

  it("are found in each of 5,000 workers' facts, with no call to one", async () => {
    const workers = Array.from({ length: 5000 }, (_, at) => member(`w${at}`));
    workers[4321].facts.node.kubelet.config.content += "maxPods: 9\n";
    const found = survey(workers);
    const drift = await readDrift(found, workers, () => expect.unreachable());
    const findings = checkDrift(
      { survey: { ...found, drift }, path: ["1.33.4"], changing: workers },
      { keepEdits: false },
    );
    expect(brief(findings)).toEqual(["blocker kubelet-config-edited w4321"]);
  });
});

describe("patches that would go wrong", () => {
  const removal = (at) => [
    { name: "etcd+json.yaml", content: `[{op: remove, path: /spec/containers/0/command/${at}}]` },
  ];
  const ids = async (patches, path) =>
    blockers(await check(survey([member("cp1")]), { patches: { all: [], hosts: {}, ...patches }, path })).map(
      ({ id }) => id,
    );

  it("block", async () => {
    expect(await ids({ all: removal(99) })).toEqual(["patch-broken"]);
    expect(await ids({ all: removal(2) })).toEqual([]);
    expect(await ids({ all: removal(2) }, ["1.33.4", "1.34.3"])).toEqual(["patch-by-position"]);
    expect(await ids({ hosts: { cp9: removal(2) } })).toEqual(["patches-unused"]);
  });
});

describe("reading", () => {
  it("blocks on what it could not compare", async () => {
    const findings = await check({
      members: [member("cp1"), member("w1")],
      cluster: { error: "No API server answers" },
    });
    expect(brief(findings)).toEqual(["cluster", "cp1", "cp1"].map((subject) => `blocker check-skipped ${subject}`));
  });

  it("renders a lagging control plane at its own version, in a form that its kubeadm reads", async () => {
    const cp = member("cp2", "1.30.3");
    const found = survey([cp], {
      kubernetesVersion: "v1.31.4",
      proxy: {},
      scheduler: { extraArgs: [{ name: "v", value: "2" }] },
    });
    const requests = [];
    await readDrift(found, [cp], () => ({
      readFile: async () => undefined,
      renderManifests: async (one) => requests.push(one),
    }));
    expect(requests.map((one) => parse(one.clusterConfiguration))).toEqual([
      { apiVersion: "kubeadm.k8s.io/v1beta3", kubernetesVersion: "v1.30.3", scheduler: { extraArgs: { v: "2" } } },
    ]);
  });

  it("finds patches in the folder that kubeadm was first given, or that the inventory names", async () => {
    const vars = (value) => ({
      vars: { get: (name) => (name === "kuberoll_patches_dir" ? value : undefined), origin: () => "hosts:3" },
    });
    const members = [member("cp1"), { ...member("w1"), host: vars("/opt/named/") }];
    const reader = {
      readFile: async () => ({ content: "kind: InitConfiguration\npatches: {directory: /opt/first}" }),
      readFolder: async (path) =>
        ["etcd.yaml", "notes.txt"].map((name) => ({ path: `${path}/${name}`, content: path })),
      renderManifests: async () => [],
    };
    const { hosts } = await readDrift(survey(members), members, () => reader);
    expect([...hosts.values()].map(({ patches }) => patches)).toEqual([
      [{ name: "etcd.yaml", content: "/opt/first" }],
      [{ name: "etcd.yaml", content: "/opt/named" }],
    ]);
    const relative = [{ ...member("w1"), host: vars("patches") }];
    await expect(readDrift(survey(relative), relative, () => reader)).rejects.toThrow("hosts:3: kuberoll_patches_dir");
  });

  it("tells of a removed add-on, and blocks where an old kubeadm brings it back", async () => {
    const found = survey([member("cp1")]);
    found.cluster.value.addons.kubeProxy = undefined;
    expect(expectedAddons(found)).toEqual({ kubeProxy: false, coreDns: true });
    expect(brief(await check(found))).toEqual(["info addon-removed kube-system/kube-proxy"]);
    expect(brief(await check(found, { path: ["1.31.4"] }))).toEqual(["blocker addon-removed kube-system/kube-proxy"]);
  });
});
