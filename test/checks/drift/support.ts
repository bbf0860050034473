import { parse, stringify } from "yaml";
import { checkDrift } from "../../../src/checks/drift/check.js";
import { checkSuppliedPatches } from "../../../src/checks/drift/supplied-patches.js";
import { stockCoreDns, stockKubeProxy } from "../../../src/kube/addons.js";
import { applyPatches } from "../../../src/kube/patches.js";
import { builtInReleases } from "../../../src/kube/releases/load.js";
import { readDrift } from "../../../src/survey/read-drift.js";

export const KUBELET = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: false}, webhook: {cacheTTL: 0s, enabled: true}, x509: {clientCAFile: /etc/kubernetes/pki/ca.crt}}
authorization: {mode: Webhook}
cgroupDriver: systemd
containerRuntimeEndpoint: ""
healthzBindAddress: 127.0.0.1
healthzPort: 10248
rotateCertificates: true
staticPodPath: /etc/kubernetes/manifests
syncFrequency: 5m0s
`;

const FLAGS = {
  "kube-apiserver": [
    "--authorization-mode=Node,RBAC",
    "--enable-admission-plugins=NodeRestriction",
    "--enable-bootstrap-token-auth=true",
    "--etcd-certfile=/etc/ssl/etcd/ssl/node-cp1.pem",
    "--secure-port=6443",
  ],
  "kube-controller-manager": ["--bind-address=127.0.0.1"],
  "kube-scheduler": ["--bind-address=127.0.0.1"],
  etcd: ["--initial-cluster=cp1=https://192.0.2.1:2380", "--snapshot-count=10000"],
};

/** Small manifests with the differences between versions that kubeadm's have. */
export function manifests(version = "1.32.3", { patches = [], environment = {}, apiFlags = [] } = {}) {
  const minor = Number(version.split(".")[1]);
  return Object.entries(FLAGS).map(([name, flags]) => {
    const probe = (path) => ({ httpGet: { path, port: minor >= 34 ? "probe-port" : 1234 }, timeoutSeconds: 15 });
    const corruptCheck =
      minor >= 34 ? "--feature-gates=InitialCorruptCheck=true" : "--experimental-initial-corrupt-check=true";
    const extra = { etcd: [corruptCheck], "kube-apiserver": apiFlags }[name] ?? [];
    const container = {
      name,
      command: [name, ...[...flags, ...extra].sort()],
      image: `registry.k8s.io/${name}:${name === "etcd" ? `3.5.${minor}-0` : `v${version}`}`,
      env: Object.entries(name === "etcd" ? {} : environment).map(([name, value]) => ({ name, value })),
      livenessProbe: probe(minor >= 32 ? "/livez" : "/healthz"),
      readinessProbe: minor >= 32 ? probe("/readyz") : undefined,
      ports: minor >= 34 ? [{ name: "probe-port", containerPort: 1234, protocol: "TCP" }] : undefined,
      resources: { requests: { cpu: "250m" } },
      volumeMounts: [{ name: "certs", mountPath: "/pki" }],
    };
    const annotations = { "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint": "192.0.2.1:6443" };
    const pod = {
      kind: "Pod",
      metadata: { name, annotations },
      spec: { containers: [container], volumes: [{ name: "certs", hostPath: { path: "/pki" } }] },
    };
    const patched = applyPatches(JSON.parse(JSON.stringify(pod)), name, patches);
    return { path: `/etc/kubernetes/manifests/${name}.yaml`, content: stringify(patched) };
  });
}

export function member(name, version = "1.32.3") {
  const isControlPlane = name.startsWith("cp");
  const components = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"].map((one) => [one, version]);
  const kubelet = {
    config: { path: "/var/lib/kubelet/config.yaml", content: KUBELET },
    unitFiles: [],
    editedPackageFiles: [],
  };
  const node = {
    builder: "kubeadm",
    install: { kind: "apt" },
    versions: { kubeadm: version },
    runtime: {},
    manifests: isControlPlane ? manifests(version) : [],
    kubeadmBackups: [],
    patches: [],
    kubelet,
  };
  return {
    name,
    nodeName: name,
    isControlPlane,
    kubeletVersion: version,
    components: isControlPlane ? Object.fromEntries(components) : {},
    facts: { node },
  };
}

export function kubeProxy(version = "1.32.3") {
  const daemonSet = structuredClone(stockKubeProxy({}));
  daemonSet.spec.template.spec.containers[0].image += `:v${version}`;
  return daemonSet;
}

export function survey(members, configuration = {}) {
  const ClusterConfiguration = stringify({ apiVersion: "kubeadm.k8s.io/v1beta4", ...configuration });
  const configMaps = {
    "kubeadm-config": { data: { ClusterConfiguration } },
    "kubelet-config": { data: { kubelet: KUBELET } },
    "kube-proxy": { metadata: { name: "kube-proxy" }, data: { server: "https://127.0.0.1:6443" } },
    coredns: { metadata: { name: "coredns" }, data: { Corefile: "ours" } },
  };
  const addons = { coreDns: structuredClone(stockCoreDns({})), kubeProxy: kubeProxy() };
  return { releases: builtInReleases(), members, cluster: { value: { configMaps, addons } } };
}

export function readerOf(one) {
  return {
    readFile: async () => undefined,
    async renderManifests({ clusterConfiguration, proxyEnvironment }) {
      const apiFlags = (parse(clusterConfiguration).apiServer?.extraArgs ?? []).map(
        (arg) => `--${arg.name}=${arg.value}`,
      );
      return manifests(one.facts.node.versions.kubeadm, { environment: proxyEnvironment, apiFlags });
    },
  };
}

export async function withDrift(found) {
  const byName = new Map(found.members.map((one) => [one.name, one]));
  return { ...found, drift: await readDrift(found, found.members, (name) => readerOf(byName.get(name))) };
}

export async function check(found, { path = ["1.33.4"], ...edits } = {}) {
  const input = { survey: await withDrift(found), path, changing: found.members };
  return [...checkDrift(input, { keepEdits: false, ...edits }), ...checkSuppliedPatches(input.survey, edits.patches)];
}

export function edit(one, component, change) {
  const file = one.facts.node.manifests.find(({ path }) => path.endsWith(`/${component}.yaml`));
  const pod = parse(file.content);
  change(pod.spec.containers[0], pod);
  file.content = stringify(pod);
}

export function replaceFlag(one, component, from, ...to) {
  edit(one, component, (container) => {
    container.command = container.command.flatMap((word) => (word.startsWith(from) ? to : [word]));
  });
}

export const onHost = (files) =>
  files.map(({ name, content }) => ({ path: `/etc/kubernetes/patches/${name}`, content }));
export const brief = (findings) => findings.map(({ severity, id, subject }) => `${severity} ${id} ${subject}`);
export const blockers = (findings) => findings.filter(({ severity }) => severity === "blocker");
