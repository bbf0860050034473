import { readdirSync, readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { manifest, ready, Scene } from "./support.js";

const on = (scene, name) => scene.hosts[name].facts.node;
const kubeadmConfig = (scene, value) => scene.configMap("kubeadm-config", "ClusterConfiguration", value);
const CONFIG = "kube-system/kubeadm-config";

it.each([
  [
    `removed-flag ${CONFIG}`,
    (s) => kubeadmConfig(s, { apiServer: { extraArgs: [{ name: "cloud-provider", value: "external" }] } }),
  ],
  [
    `removed-feature-gate ${CONFIG}`,
    (s) => kubeadmConfig(s, { scheduler: { extraArgs: { "feature-gates": "A=true, CPUManager=true" } } }),
  ],
  [`removed-feature-gate ${CONFIG}`, (s) => kubeadmConfig(s, { featureGates: { EtcdLearnerMode: true } })],
  [
    "removed-feature-gate kube-system/kubelet-config",
    (s) => s.configMap("kubelet-config", "kubelet", { featureGates: { AppArmor: true } }),
  ],
  [
    "removed-flag cp1",
    (s) => on(s, "cp1").manifests.splice(0, 1, manifest("kube-apiserver", undefined, ["--cloud-config=/x"])),
  ],
  [
    "removed-feature-gate w1",
    (s) =>
      on(s, "w1").kubelet.unitFiles.push({
        path: "/etc/default/kubelet",
        content: 'KUBELET_EXTRA_ARGS="--feature-gates AppArmor=true"',
      }),
  ],
  [
    "removed-feature-gate w1",
    (s) =>
      on(s, "w1").patches.push({ path: "/p/kubeletconfiguration.yaml", content: "featureGates: {AppArmor: true}" }),
  ],
  ["kernel-too-old w1", (s) => Object.assign(s.hosts.w1.facts, { kernel: "4.18.0-553.el8_10.x86_64" })],
  [
    "removed-api x.k8s.io/v1beta1/things",
    (s) =>
      s.target.deprecatedApis
        .get("cp1")
        .value.push({ group: "x.k8s.io", version: "v1beta1", resource: "things", removedIn: "1.33" }),
  ],
])("blocks on %s on the way to 1.33, and not within 1.32", (finding, plant) => {
  const [minor, patch] = [new Scene(), new Scene({ path: ["1.32.9"] })];
  plant(minor);
  plant(patch);
  expect(minor.of("blocker")).toEqual([finding]);
  expect(patch.of("blocker")).toEqual([]);
});

it("finds a removed admission plugin and a bad release", () => {
  const scene = new Scene({ from: "1.29.5", path: ["1.30.0"] });
  kubeadmConfig(scene, {
    apiServer: { extraArgs: { "enable-admission-plugins": "NodeRestriction,SecurityContextDeny" } },
  });
  expect(scene.of("blocker")).toEqual(["bad-release cluster", `removed-admission-plugin ${CONFIG}`]);
});

it("needs cgroup v2 or an opt-out for 1.35, and leaves kubeadm's own flag to kubeadm", () => {
  const scene = new Scene({ hosts: ["cp1"], from: "1.34.3", path: ["1.35.1"] });
  const content = 'ARGS="--pod-infra-container-image=pause:3.10"';
  const { unitFiles } = on(scene, "cp1").kubelet;
  unitFiles.push({ path: "/var/lib/kubelet/kubeadm-flags.env", content }, { path: "/etc/x", content: `# ${content}` });
  expect(scene.of("blocker")).toEqual(["cgroup-v1 cp1"]);
  scene.configMap("kubelet-config", "kubelet", { failCgroupV1: false });
  unitFiles.push({ path: "/etc/default/kubelet", content });
  expect(scene.of("blocker")).toEqual(["removed-flag cp1"]);
});

it.each([
  ["1.32.3", "1.30.3", ["1.33.4"], []],
  ["1.32.3", "1.30.3", ["1.33.4", "1.34.3"], ["version-skew w2"]],
  ["1.26.5", "1.26.5", ["1.27.9"], []],
  ["1.26.5", "1.26.5", ["1.27.9", "1.28.9"], ["version-skew w2"]],
])("from %s, with a node left at %s, along %j", (from, left, path, blockers) => {
  const scene = new Scene({ from, path });
  scene.hosts.w2.kubeletVersion = left;
  scene.leaveOut("w2");
  expect(scene.of("blocker")).toEqual(blockers);
});

it("warns before a dead worker falls out of the skew", () => {
  const scene = new Scene();
  scene.hosts.w2.node.status.conditions = ready(false);
  scene.leaveOut("w2");
  expect(scene.of("warning")).toEqual([]);
  scene.hosts.w2.kubeletVersion = "1.30.3";
  expect(scene.of("warning")).toEqual(["end-of-life 1.30", "dead-worker-skew w2"]);
});

it("blocks a release beyond the table, and warns of a network plugin's limit", () => {
  expect(new Scene({ from: "1.98.0", path: ["1.99.0"] }).of("blocker")).toContain("version-unknown cluster");
  const scene = new Scene();
  const template = { spec: { containers: [{ image: "quay.io/cilium/cilium:v1.17.2@sha256:00" }] } };
  scene.cluster.workloads.push({ kind: "DaemonSet", metadata: { name: "cilium" }, spec: { template } });
  on(scene, "cp1").builder = "kubespray";
  expect(scene.find("left-alone-unsupported").message).toMatch(/Cilium 1\.17\.2.*1\.33/);
  expect(scene.find("kubespray-version").fix).toContain("1.33.4");
});

it("documents every finding", () => {
  const folder = new URL("../../src/", import.meta.url);
  const page = ["checks", "drift"]
    .map((name) => readFileSync(new URL(`../../docs/${name}.md`, import.meta.url)))
    .join();
  const sources = readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((file) => /^(checks|plan|steps).*\.ts$/.test(file))
    .map((file) => readFileSync(new URL(file, folder), "utf8"));
  const ids = new Set(
    sources.flatMap((text) => [...text.matchAll(/\bid(?::| \?\?) "([a-z\d-]+)"/g)].map(([, id]) => id)),
  );
  expect(ids.size).toBeGreaterThan(40);
  expect([...ids].filter((id) => !new RegExp(`^\\|[^|]*\`${id}\``, "m").test(page))).toEqual([]);
});

it.each([
  ["1.35.2", "1.36.2", "blocker"],
  ["1.34.3", "1.35.2", undefined],
])("a gitRepo volume on the way from %s to %s is a %s", (from, to, severity) => {
  const scene = new Scene({ from, path: [to] });
  scene.app("site", ["w1"], undefined, { volumes: [{ name: "source", gitRepo: {} }] });
  expect(scene.find("removed-volume-type")?.severity).toBe(severity);
});
