import { mkdirSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { answerOf } from "../../../src/steps/upgrade/ask/answer.js";
import { editConfig, withoutKnowledge } from "../../support/releases.js";
import { NEW, OLD, scenario } from "../../support/scenario.js";

const DEFAULTS = "/etc/default/kubelet";
const extra = (flags) => ({ files: { [DEFAULTS]: `KUBELET_EXTRA_ARGS=${flags}\n` } });
const extraArgs = (name, value) => ({ extraArgs: [{ name, value }] });
const asked = (s, method) => s.calls.filter((it) => it.method === method).map((it) => `${it.host} ${it.args[0]}`);

function stateOf({ truth }) {
  return [
    truth.hosts().map(({ kubelet, installed, staticPods }) => [kubelet, installed, staticPods]),
    truth.pods(),
    truth.nodes().map(({ spec }) => spec),
  ];
}

describe("a setting that the release data does not know", () => {
  it.each([
    [
      "The v1.34.3 kubelet",
      "unknown flag: --register-schedulable",
      (s) => s.world.writeFile("w2", DEFAULTS, "KUBELET_EXTRA_ARGS=--register-schedulable"),
    ],
    [
      "The v1.34.3 kubelet",
      "NodeSwap to false, feature is locked",
      (s) => editConfig(s, "kubelet-config", { featureGates: { NodeSwap: false } }),
    ],
    [
      "The v1.33.4 kube-apiserver",
      "unknown flag: --cloud-provider",
      (s) => editConfig(s, "kubeadm-config", { apiServer: extraArgs("cloud-provider", "external") }),
    ],
    [
      "The v1.34.3 kube-scheduler",
      "unrecognized feature gate: ElasticIndexedJob",
      (s) => editConfig(s, "kubeadm-config", { scheduler: extraArgs("feature-gates", "ElasticIndexedJob=true") }),
    ],
    [
      "The v1.34.3 kube-proxy",
      "unrecognized feature gate: ElasticIndexedJob",
      (s) => editConfig(s, "kube-proxy", { featureGates: { ElasticIndexedJob: true } }),
    ],
    [
      "The v1.34.3 etcd",
      "not defined: -enable-v2",
      (s) => editConfig(s, "kubeadm-config", { etcd: { local: extraArgs("enable-v2", "true") } }),
    ],
    [
      "The v1.33.4 kubeadm",
      "EtcdLearnerMode is not a valid feature name",
      (s) => editConfig(s, "kubeadm-config", { featureGates: { EtcdLearnerMode: true } }),
    ],
  ])("stops the run before its first change: %s, %s", async (who, words, spoil) => {
    const s = scenario();
    spoil(s);
    const before = stateOf(s);
    const run = (await s.run(`upgrade --yes --to 1.34.3 --release-data ${withoutKnowledge(s)}`)).exits(1);
    expect(run.text).toContain(`${who} would not start`);
    expect(run.text).toContain(words);
    expect(stateOf(s)).toEqual(before);
  });

  it("is found in a patch that the run is given", async () => {
    const s = scenario();
    mkdirSync(`${s.directory}/patches`);
    s.write("patches/kubeletconfiguration.yaml", { featureGates: { AppArmor: true } });
    const flags = `--patches ${s.directory}/patches --release-data ${withoutKnowledge(s)}`;
    expect((await s.upgrade(flags)).exits(1).text).toContain("unrecognized feature gate: AppArmor");
    expect(s.truth.file("w1", "/etc/kubernetes/patches/kubeletconfiguration.yaml")).toBeUndefined();
  });

  it("no longer stops it once the file is corrected, though the old kubelet still runs with it", async () => {
    const s = scenario({ version: NEW, of: { w1: extra("--register-schedulable=true") } });
    const flags = `--to 1.34.3 --release-data ${withoutKnowledge(s)}`;
    const alter = (host) => ({
      async facts(options) {
        const facts = await host.facts(options);
        const { kubelet } = facts.node;
        Object.assign(kubelet, { nextArgs: kubelet.args, args: [...kubelet.args, "--register-schedulable=true"] });
        return facts;
      },
    });
    (await s.upgrade(flags, { alter })).exits(1);
    s.world.writeFile("w1", DEFAULTS, "");
    (await s.upgrade(flags, { alter })).exits(0);
    s.expectUpgraded("1.34.3");
  });
});

it.each([
  ["setting-refused:w1", true],
  ["removed-flag", false],
])("with --accept %s, a hook may correct the setting later", async (accepted, isHidden) => {
  const s = scenario({ version: NEW, of: { w1: extra("--register-schedulable=true") } });
  s.when(
    () => s.cordoned().includes("w1"),
    () => s.world.writeFile("w1", DEFAULTS, ""),
  );
  const data = isHidden ? ` --release-data ${withoutKnowledge(s)}` : "";
  const run = (await s.upgrade(`--to 1.34.3 --accept ${accepted}${data}`)).exits(0);
  expect(run.text).toContain("refuses its settings, as accepted");
  expect(run.findings("info")).not.toContain("accept-unused cluster");
});

it("asks once for each set of settings and version, and not about the flag that kubeadm will drop", async () => {
  const of = { w1: extra("--node-ip=198.18.0.1"), w2: extra("--node-ip=198.18.0.2"), w3: extra("--max-pods=50") };
  const s = scenario({ hosts: "cp1 w1 w2 w3", version: NEW, of });
  const run = (await s.upgrade("--to 1.35.2")).exits(0);
  expect(asked(s, "askKubelet").sort()).toEqual(
    ["cp1", "w1", "w3"].flatMap((host) => [`${host} 1.34.3`, `${host} 1.35.2`]),
  );
  expect(asked(s, "askKubeadm")).toEqual(["cp1 1.34.3", "cp1 1.35.2"]);
  expect(run.text).not.toContain("Could not put");
});

it("warns and goes on where the cluster admits no such pod", async () => {
  const s = scenario();
  const denial = { status: 403, body: { message: "hostPath volumes are forbidden" } };
  const alter = (host) => ({
    apiRequest: async (request) =>
      request.body?.metadata?.name?.startsWith("kuberoll-trial") ? denial : host.apiRequest(request),
  });
  expect((await s.upgrade("", { alter })).exits(0).text).toMatch(
    /Could not put the settings to the v1.33.4 etcd, .*hostPath volumes are forbidden/,
  );
  s.expectUpgraded();
});

it("gives the pod no way to the cluster's data, and no way to write", async () => {
  const s = scenario();
  (await s.upgrade()).exits(0);
  const { spec } = s.calls
    .map(({ args }) => args[0]?.body)
    .find((body) => body?.metadata?.name?.startsWith("kuberoll-trial"));
  const [etcd, apiServer, manager, scheduler, proxy] = spec.containers;
  expect([etcd.command.at(-1), etcd.volumeMounts]).toEqual(["--version", []]);
  expect(apiServer.command.join(" ")).toMatch(/^(?!.*--etcd-servers).*--tls-cert-file/);
  for (const { command } of [manager, scheduler])
    expect(command.findLast((it) => it.startsWith("--kubeconfig"))).toBe("--kubeconfig=/no-kubeconfig");
  expect(proxy.securityContext.privileged).toBeUndefined();
  expect(new Set(spec.containers.flatMap(({ volumeMounts }) => volumeMounts.map(({ readOnly }) => readOnly)))).toEqual(
    new Set([true]),
  );
  expect(spec.automountServiceAccountToken).toBe(false);
});

it("upgrades through a backend that cannot ask", async () => {
  const s = scenario({ version: OLD });
  (await s.upgrade("", { alter: () => ({ askKubelet: undefined, askKubeadm: undefined }) })).exits(0);
  s.expectUpgraded();
});

const failed = (error) =>
  `I1231 05:36:35.705255 1 options.go:263] a note\nE1231 05:36:35.705910 1 run.go:72] "command failed" err=${JSON.stringify(error)}\n`;
const PLANTED = "invalid configuration: nodeStatusMaxImages (--node-status-max-images) -2 must be -1 or greater";
const validating = (error) =>
  failed(`failed to validate kubelet configuration, error: ${error}, path: &TypeMeta{Kind:,APIVersion:,}`);

// As the programs of 1.34.3 and etcd 3.5 print them.
it.each([
  [1, validating(PLANTED), {}],
  [
    1,
    validating(`[${PLANTED}, invalid configuration: maxPods (--max-pods) -1]`),
    { refusal: ["invalid configuration: maxPods (--max-pods) -1"] },
  ],
  [
    1,
    failed('[--etcd-servers must be specified, plugin "Nope" is unknown]'),
    { refusal: ['plugin "Nope" is unknown'] },
  ],
  [
    1,
    `{"ts":1,"caller":"cli/run.go:72","msg":"command failed","err":"unrecognized feature gate: Nope"}`,
    { refusal: ["unrecognized feature gate: Nope"] },
  ],
  [1, `{"ts":1,"caller":"cli/run.go:72","msg":"command failed","err":"--etcd-servers must be specified"}`, {}],
  [1, "Usage:\n  --write-config-to string\n\nError: unknown flag: --nope\n", { refusal: ["unknown flag: --nope"] }],
  [1, "Error: unknown flag: --write-config-to\n", { unasked: "unknown flag: --write-config-to" }],
  [2, "panic: feature is locked to true\n\ngoroutine 1 [running]:\n", { refusal: ["feature is locked to true"] }],
  [2, "flag provided but not defined: -nope\nUsage:\n", { refusal: ["flag provided but not defined: -nope"] }],
  [1, "words of a later release\n", { refusal: ["words of a later release"] }],
  [137, "", { unasked: "it ended with code 137" }],
  [0, "etcd Version: 3.5.16\n", {}],
])("reads exit code %i with %j", (code, output, answer) => {
  const planted = /nodeStatusMaxImages|--etcd-servers|write-config-to/;
  expect(answerOf("kubelet", { code, output }, planted)).toEqual({ program: "kubelet", ...answer });
});

it("starts no pod for a program behind a shell, or where pods are unwelcome", async () => {
  const trials = (s) =>
    s.calls.flatMap(({ args }) => (args[0]?.body?.metadata?.name?.startsWith("kuberoll-trial") ? args[0].body : []));
  const patch = stringify({
    spec: { containers: [{ name: "kube-scheduler", command: ["sh", "-c", "exec kube-scheduler"] }] },
  });
  const wrapped = scenario({ of: { cp1: { files: { "/etc/kubernetes/patches/kube-scheduler.yaml": patch } } } });
  expect((await wrapped.upgrade()).exits(0).text).toContain(
    "the settings to the v1.33.4 kube-scheduler: another program starts it",
  );
  expect(JSON.stringify(trials(wrapped))).toMatch(/^(?!.*kube-scheduler).*kube-apiserver/);
  const strict = scenario({ vars: { kuberoll_test_pod: false } });
  expect((await strict.upgrade()).exits(0).text).toContain("kuberoll_test_pod is false");
  expect(trials(strict)).toEqual([]);
});

it("names every host with those settings, and takes a waiver only for the host that it names", async () => {
  const flag = extra("--register-schedulable=true");
  const s = scenario({ hosts: "cp1 w1 w2 w3 w4", version: NEW, of: { w1: flag, w2: flag, w3: flag } });
  const flags = `--to 1.34.3 --release-data ${withoutKnowledge(s)}`;
  expect((await s.upgrade(flags)).exits(1).text).toContain("with the settings of w1, w2 and w3");
  expect((await s.upgrade(`${flags} --accept setting-refused:w1`)).exits(1).text).toContain("settings of w2 and w3");
});

it("does not take a finding that was accepted on one host for a waiver on another", async () => {
  const of = { w1: { cgroupVersion: 1 }, w2: extra("--pod-infra-container-image=pause") };
  const s = scenario({ version: "1.34.3", of });
  const run = await s.upgrade(`--to 1.35.2 --accept cgroup-v1 --release-data ${withoutKnowledge(s)}`);
  expect(run.exits(1).text).toContain("with the settings of w2");
});

it("says which programs go unasked on a Node that is not Ready", async () => {
  const s = scenario({ noNetworkPlugin: true, workloads: [] });
  expect((await s.upgrade("--accept no-network-plugin")).exits(0).text).toContain(
    "v1.33.4 etcd, kube-apiserver, kube-controller-manager, kube-scheduler and kube-proxy: its Node is not Ready",
  );
});
