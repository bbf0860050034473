import { expect, it } from "vitest";
import { rewritten } from "../../../src/kube/yaml.js";
import { apiFlags, args, cluster, kubelet, proxy, setUp } from "./support.js";

const CLUSTER = "kind: ClusterConfiguration\n";
const KUBELET = "kind: KubeletConfiguration\n";
const FLAGS = `${CLUSTER}apiServer:\n  extraArgs:\n  - name: v\n    value: "2"\n`;

it.each([
  ["# nothing\n", ":1: the file is empty"],
  ["maxPods: 3\n", ":1: this document has no kind"],
  ["kind: InitConfiguration\n", ":1: kind InitConfiguration cannot be reconfigured"],
  [KUBELET, ":1: this document sets nothing"],
  [`${KUBELET}maxPods: [\n`, "not valid YAML"],
  [`${KUBELET}apiVersion: v1\nmaxPods: 3\n`, ":2: apiVersion is not one of a KubeletConfiguration"],
  [`${FLAGS}---\n${KUBELET}maxpods: 3\n`, ":8: maxpods is not a known field Did you mean maxPods?"],
  [`${KUBELET}maxPods: 3\nmaxPods: 4\n`, ":3: this key is given twice"],
  [`${KUBELET}maxPods: 3\n---\n${KUBELET}port: 4\n`, ":4: kind KubeletConfiguration comes a second time"],
  [`${KUBELET}maxPods: "3"\n`, ":2: maxPods must be a number"],
  [`${KUBELET}constructor: 1\n`, ":2: constructor is not a known field"],
  [`${KUBELET}cgroupDriver: cgroupfs\n`, ":2: cgroupDriver cannot be changed this way"],
  [`${KUBELET}authentication: null\n`, ":2: authentication.x509.clientCAFile cannot be changed"],
  [`${KUBELET}clusterDNS:\n`, ":2: clusterDNS cannot be removed"],
  ["kind: KubeProxyConfiguration\nipvs:\n  strictArp: true\n", ":3: ipvs.strictArp is not a known field"],
  [`${FLAGS}  - name: audit-log-maxage\n    value: 30\n`, ":7: apiServer.extraArgs.1.value must be text"],
  [`${FLAGS}  - name: --profiling\n    value: "false"\n`, ":6: apiServer.extraArgs.1 has a name that is not one"],
  [`${FLAGS}  - name: profiling\n`, ":6: apiServer.extraArgs.1 has no value"],
  [`${FLAGS}  - name: etcd-prefix\n    value: /x\n`, ":6: apiServer.extraArgs.etcd-prefix cannot be changed"],
  [`${FLAGS}  - name: encryption-provider-config\n    value:\n`, "cannot be removed this way"],
  [`${FLAGS}  extraVolumes:\n  - name: a\n    hostPath: /a\n`, ":7: apiServer.extraVolumes.a needs a hostPath and"],
  [`${FLAGS}  extraVolumes:\n  - name: k8s-certs\n`, "needs a hostPath and"],
  [`${FLAGS}  certSANs: [api.example.com]\n`, ":6: apiServer.certSANs cannot be changed this way"],
  [`${CLUSTER}kubernetesVersion: v1.33.4\n`, "use `kuberoll upgrade --to`"],
  [`${CLUSTER}networking:\n  podSubnet: 10.1.0.0/16\n`, ":3: networking.podSubnet cannot be changed"],
  [`${CLUSTER}etcd:\n  local:\n    dataDir: /data\n`, ":4: etcd.local.dataDir cannot be changed"],
  [`${CLUSTER}dns:\n  imageTag: v1.12.0\n`, ":3: dns.imageTag cannot be changed"],
  [`${CLUSTER}imageRepository: example.com\n`, ":2: imageRepository cannot be changed"],
  [`${CLUSTER}featureGates:\n  NodeSwap: true\n`, "set feature-gates in that component's extraArgs"],
])("refuses %j", async (text, words) => {
  const { begin, writes } = setUp();
  const { text: output } = (await begin(text, "--yes").done).exits(2);
  expect(output).toContain(words);
  expect(output).toContain("settings.yaml:");
  expect(writes()).toEqual([]);
});

it("says how to name the file, and that it is not there", async () => {
  const { run } = setUp();
  expect((await run("run reconfigure --yes")).exits(2).text).toContain("-e src=settings.yaml");
  expect((await run("run reconfigure --yes -e src=nowhere.yaml")).exits(2).text).toContain("nowhere.yaml");
});

it("takes the cluster's whole documents, as an editor on Windows saves them", async () => {
  const { configMaps, reconfigure, config } = setUp();
  const maps = configMaps();
  const text = `${maps["kubeadm-config"]?.ClusterConfiguration}---\n${maps["kubelet-config"]?.kubelet}maxPods: 150\n`;
  (await reconfigure(`\uFEFF${text.replaceAll("\n", "\r\n")}`)).exits(0);
  expect(config("w1").maxPods).toBe(150);
});

it("stores flags in the cluster's form, whichever the file has", async () => {
  const [old, recent] = [setUp({ version: "1.30.3" }), setUp()];
  (await old.reconfigure(apiFlags({ v: "2" }))).exits(0);
  (await recent.reconfigure(cluster({ apiServer: { extraArgs: { v: "2" } } }))).exits(0);
  expect(old.stored("kubeadm-config")?.apiServer).toEqual({ extraArgs: { v: "2" } });
  expect(recent.stored("kubeadm-config")?.apiServer).toEqual(args({ v: "2" }));
  const variables = cluster({ apiServer: { extraEnvs: [{ name: "GOGC", value: "50" }] } });
  expect((await old.reconfigure(variables)).exits(2).text).toContain("needs kubeadm's v1beta4");
});

it("refuses what has nothing to act on", async () => {
  const { reconfigure, world } = setUp({ externalEtcd: true });
  expect((await reconfigure(cluster({ etcd: { local: args({ "log-level": "warn" }) } }))).exits(2).text).toContain(
    "external",
  );
  expect((await reconfigure(apiFlags({ v: "2" }), "--limit w1")).exits(2).text).toContain("Leave out --limit");
  expect((await reconfigure(proxy({ mode: "ipvs" }), "--limit cp1")).exits(2).text).toContain("all nodes at once");
  world.request({ method: "DELETE", path: "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy" });
  expect((await reconfigure(proxy({ mode: "ipvs" }))).exits(2).text).toContain("would have no effect");
});

it("shows the diffs without secrets, and changes nothing", async () => {
  const { dryRun, writes } = setUp();
  const apiServer = {
    ...args({ "audit-log-maxage": "30", "oidc-client-secret": "hunter2" }),
    extraEnvs: [{ name: "DSN", value: "hunter3" }],
  };
  const settings = [cluster({ apiServer }), kubelet({ maxPods: 150 }), proxy({ mode: "ipvs" })];
  const { stdout } = (await dryRun(settings, "")).exits(0);
  for (const added of ["- --audit-log-maxage=30", "- name: audit-log-maxage", "maxPods: 150", "mode: ipvs"])
    expect(stdout).toMatch(new RegExp(`\\+ *${added}`));
  expect(stdout + (await dryRun(settings)).stdout).not.toContain("hunter");
  expect(writes()).toEqual([]);
});

it("rewrites a document around its comments, and spreads no change through an alias", () => {
  const text = "# why\na:\n- name: x # first\n  v: 1\n- name: z\nb: {}\nc: 1\n";
  expect(rewritten(text, { a: [{ name: "x", v: "on" }], b: { d: 1 } })).toBe(
    '# why\na:\n- name: x # first\n  v: "on"\nb:\n  d: 1\n',
  );
  expect(rewritten("a: &x {v: 1}\nb: *x\n", { a: { v: 2 }, b: { v: 1 } })).toBe("a:\n  v: 2\nb:\n  v: 1\n");
});
