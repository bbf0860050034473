import { describe, expect, it } from "vitest";
import { minorOf } from "../../src/util/version.js";
import { manifest, Scene } from "./support.js";

const CONFIG = "kube-system/kubeadm-config";

function going(from, ...path) {
  const scene = new Scene({ from, path });
  for (const { facts } of scene.members) facts.cgroupVersion = 2;
  if (minorOf(from) >= 34) scene.hosts.cp1.components.etcd = scene.etcd.value.members[0].version = "3.6.11";
  return scene;
}

const on = (scene, name) => scene.hosts[name].facts.node;
const extraArgs = (scene, args, section = "apiServer") =>
  scene.configMap("kubeadm-config", "ClusterConfiguration", { [section]: { extraArgs: args } });
const patch = (scene, content) => on(scene, "w1").patches.push({ path: "/p/kubeletconfiguration.yaml", content });

describe("a locked gate", () => {
  it.each([
    ["extraArgs", CONFIG, (s, value) => extraArgs(s, { "feature-gates": `EventedPLEG=false,NodeSwap=${value}` })],
    ["kube:", CONFIG, (s, value) => extraArgs(s, { "feature-gates": `kube:NodeSwap=${value}` }, "scheduler")],
    ["0 or 1", CONFIG, (s, value) => extraArgs(s, { "feature-gates": `NodeSwap=${Number(value)}` })],
    [
      "the last of two",
      CONFIG,
      (s, value) => extraArgs(s, { "feature-gates": `NodeSwap=${!value},NodeSwap=${value}` }),
    ],
    [
      "a manifest",
      "cp1",
      (s, value) =>
        on(s, "cp1").manifests.splice(
          0,
          1,
          manifest("kube-apiserver", undefined, [`--feature-gates=NodeSwap=${value}`]),
        ),
    ],
    [
      "an environment file",
      "w1",
      (s, value) =>
        on(s, "w1").kubelet.unitFiles.push({
          path: "/etc/default/kubelet",
          content: `KUBELET_EXTRA_ARGS="--feature-gates NodeSwap=${value ? "True" : "False"}"`,
        }),
    ],
    [
      "kubelet-config",
      "kube-system/kubelet-config",
      (s, value) => s.configMap("kubelet-config", "kubelet", { featureGates: { NodeSwap: value } }),
    ],
    ["a merge patch", "w1", (s, value) => patch(s, `maxPods: 50\n---\nfeatureGates: {NodeSwap: ${value}}`)],
    ["a JSON patch", "w1", (s, value) => patch(s, `[{"op":"add","path":"/featureGates/NodeSwap","value":${value}}]`)],
    [
      "a JSON patch of all",
      "w1",
      (s, value) => patch(s, `- {op: add, path: /featureGates, value: {NodeSwap: ${value}}}`),
    ],
  ])("in %s blocks only with the other value, on the way to its minor", (_, subject, plant) => {
    const blockers = (value, scene) => {
      plant(scene, value);
      return scene.of("blocker");
    };
    expect(blockers(false, going("1.33.4", "1.34.3"))).toEqual([`locked-feature-gate ${subject}`]);
    expect(blockers(true, going("1.33.4", "1.34.3"))).toEqual([]);
    expect(blockers(false, going("1.32.3", "1.33.4"))).toEqual([]);
  });

  it("may be locked to false", () => {
    const scene = going("1.35.2", "1.36.2");
    extraArgs(scene, { "feature-gates": "GitRepoVolumeDriver=true" });
    expect(scene.find("locked-feature-gate").message).toContain("GitRepoVolumeDriver=true (locked to false from 1.36)");
  });

  it("is only said to be removed where the path removes it too", () => {
    const scene = going("1.35.2", "1.36.2");
    const longer = going("1.32.3", "1.33.4", "1.34.3", "1.35.2", "1.36.2");
    for (const each of [scene, longer]) {
      extraArgs(each, { "feature-gates": "TopologyAwareHints=false" });
      expect(each.of("blocker").filter((finding) => finding.includes("gate"))).toEqual([
        `removed-feature-gate ${CONFIG}`,
      ]);
    }
  });

  it.each([
    ["1.33", []],
    ["kube=1.34", [`locked-feature-gate ${CONFIG}`]],
  ])("with --emulated-version=%s gives %j", (version, blockers) => {
    const scene = going("1.33.4", "1.34.3");
    extraArgs(scene, { "feature-gates": "NodeSwap=false", "emulated-version": version });
    expect(scene.of("blocker")).toEqual(blockers);
  });
});

it.each([
  ["- {op: remove, path: /featureGates/AppArmor}", []],
  ["featureGates: {AppArmor: null}", []],
  ["- {op: add, path: /featureGates/AppArmor, value: true}", ["removed-feature-gate w1"]],
])("the patch %s gives %j", (content, blockers) => {
  const scene = new Scene();
  patch(scene, content);
  expect(scene.of("blocker")).toEqual(blockers);
});

it.each([
  ["1.23.17", "1.24.17", { apiServer: { extraArgs: { "feature-gates": "WarningHeaders=true" } } }],
  ["1.34.3", "1.35.2", { featureGates: { WaitForAllControlPlaneComponents: true } }],
  ["1.35.2", "1.36.2", { featureGates: { ControlPlaneKubeletLocalMode: true } }],
  ["1.36.2", "1.37.1", { scheduler: { extraArgs: { "feature-gates": "SidecarContainers=true" } } }],
  ["1.36.2", "1.37.1", { controllerManager: { extraArgs: { "concurrent-service-syncs": "2" } } }],
])("from %s, %s refuses %j", (from, to, configuration) => {
  const [minor, within] = [going(from, to), going(from, from.replace(/\d+$/, "30"))];
  for (const scene of [minor, within]) scene.configMap("kubeadm-config", "ClusterConfiguration", configuration);
  expect(minor.of("blocker")).toEqual([expect.stringMatching(/^removed-(flag|feature-gate) kube-system/)]);
  expect(within.of("blocker")).toEqual([]);
});

// What kube-apiserver 1.34.3 does with each.
it.each([
  ["networking.k8s.io/v1alpha1=true", true],
  ["api/all=true,networking.k8s.io/v1alpha1=false", true],
  ["networking.k8s.io/v1alpha1/ipaddresses", true],
  ["networking.k8s.io/v1beta1=true,api/alpha=true", false],
  ["admissionregistration.k8s.io/v1beta1/validatingadmissionpolicies=true", false],
])("--runtime-config=%s blocks the way to 1.34: %s", (value, blocks) => {
  const scene = going("1.33.4", "1.34.3");
  extraArgs(scene, { "runtime-config": value });
  expect(scene.of("blocker")).toEqual(blocks ? [`removed-runtime-config ${CONFIG}`] : []);
});

describe("a bad release", () => {
  it.each([
    ["1.34.1", "w1", "w1.example.org", ["w1"]],
    ["1.34.0", "w2", "other", ["w2"]],
    ["1.34.2", "w1", "w1.example.org", undefined],
    ["1.34.1", "w1", "W1", undefined],
    ["1.34.1", "cp1", "other", undefined],
  ])("%s, where Node %s has the host name %s, blocks for %j", (to, name, hostname, hosts) => {
    const scene = going("1.33.4", to);
    scene.hosts[name].facts.hostname = hostname;
    expect(scene.find("bad-release")).toEqual(hosts && expect.objectContaining({ severity: "blocker", hosts }));
  });

  it.each([
    ["1.35.0", "", "blocker"],
    ["1.35.0", "--pod-infra-container-image=pause:3.10", "warning"],
    ["1.35.0", "--node-ip=10.0.0.2 --pod-infra-container-image=pause:3.10", undefined],
    ["1.35.1", "", undefined],
  ])("%s, with the kubelet flags '%s', is a %s", (to, flags, severity) => {
    const scene = going("1.34.3", to);
    const file = { path: "/var/lib/kubelet/kubeadm-flags.env", content: `KUBELET_KUBEADM_ARGS="${flags}"\n` };
    on(scene, "cp1").kubelet.unitFiles.push(file);
    expect(scene.find("bad-release")?.severity).toBe(severity);
    scene.hosts.cp1.components["kube-apiserver"] = to;
    expect(scene.find("bad-release")).toBeUndefined();
  });

  it("with a condition from newer data blocks every cluster", () => {
    const scene = new Scene();
    const bad = {
      versions: ["1.33.4"],
      when: "entering",
      onlyIf: "new",
      severity: "blocker",
      problem: "fails.",
      fix: "",
    };
    scene.releases = { ...scene.releases, badReleases: [bad] };
    expect(scene.of("blocker")).toEqual(["bad-release cluster"]);
  });
});

it.each([
  ["1.6.39", "1.33.4", ["1.34.3"], undefined],
  ["1.6.39", "1.34.3", ["1.35.2"], "1.35"],
  ["2.0.6", "1.33.4", ["1.34.3", "1.35.2", "1.36.2"], "1.35"],
  ["1.7.24", "1.34.3", ["1.35.2"], undefined],
  ["1.7.28", "1.35.2", ["1.36.2"], "1.36"],
  ["2.1.5", "1.36.2", ["1.37.1"], "1.37"],
  ["2.2.0", "1.36.2", ["1.37.1"], undefined],
  ["2.3.0", "1.32.3", ["1.33.4"], undefined],
])("containerd %s, from %s along %j, is first unlisted at %s", (version, from, path, minor) => {
  const scene = going(from, ...path);
  for (const { node } of scene.members) node.status.nodeInfo.containerRuntimeVersion = `containerd://${version}`;
  expect(scene.find("left-alone-unsupported")?.message.match(/Kubernetes (\S+)/)[1]).toBe(minor);
});

it("names the releases of containerd that are listed for the target", () => {
  expect(going("1.34.3", "1.35.2").find("left-alone").fix).toContain("1.7.28+");
});

it.each([
  ["2025-07-03", ["1.33.4"], undefined],
  ["2025-06-30", ["1.33.4"], "warning"],
  ["2025-06-30", [], undefined],
])("on 2026-01-01, data of %s for the path %j is a %s", (asOf, path, severity) => {
  const scene = new Scene({ path });
  scene.releases = { ...scene.releases, asOf };
  expect(scene.find("release-data-stale")?.severity).toBe(severity);
});

it.each([
  ["1.32.3", "1.33.4", "warning"],
  ["1.33.1", "1.33.4", undefined],
  ["1.31.4", "1.32.3", undefined],
])("with 1.33 provisional, the way from %s to %s has a %s", (from, to, severity) => {
  const scene = going(from, to);
  const minors = scene.releases.minors.map((release) => ({ ...release, provisional: release.minor === 33 }));
  scene.releases = { ...scene.releases, minors };
  expect(scene.find("release-data-provisional")?.severity).toBe(severity);
});
