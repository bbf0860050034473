import type { HostFile } from "../../../host/facts.js";
import { FIRST_MINOR_PATCHING_KUBE_PROXY, stockCoreDns, stockKubeProxy } from "../../../kube/addons.js";
import { applyPatches, asPatches } from "../../../kube/patches.js";
import { SYSTEM_NAMESPACE } from "../../../kube/paths.js";
import type { KubeObject, Labels, Metadata, Workload } from "../../../kube/types.js";
import { type Doc, documentIn } from "../../../kube/yaml.js";
import { minorOf } from "../../../util/version.js";
import type { ClusterConfiguration } from "../machine/manifests.js";
import { writeYaml } from "../memo.js";
import type { Model } from "../model.js";
import { companionsOf } from "../releases.js";

export const ENDPOINT = { address: "192.0.2.1", port: 6443 };
export const ADDONS = ["coredns", "kube-proxy"] as const;
export type Addon = (typeof ADDONS)[number];

export function configData(model: Model, name: string): Labels | undefined {
  return model.tables.configMaps.get(`${SYSTEM_NAMESPACE}/${name}`)?.data;
}

export function putConfig(model: Model, name: string, data: Labels): void {
  model.tables.configMaps.put({ kind: "ConfigMap", metadata: { name, namespace: SYSTEM_NAMESPACE }, data });
}

export function clusterConfiguration(model: Model): ClusterConfiguration | undefined {
  return documentIn(configData(model, "kubeadm-config")?.ClusterConfiguration) as ClusterConfiguration | undefined;
}

export function storedBy(version: string, config: ClusterConfiguration): Doc {
  const apiVersion = `kubeadm.k8s.io/${minorOf(version) >= 31 ? "v1beta4" : "v1beta3"}`;
  return { ...config, apiVersion, kind: "ClusterConfiguration", kubernetesVersion: `v${version}` };
}

export function uploadConfiguration(model: Model, config: ClusterConfiguration, version: string): void {
  putConfig(model, "kubeadm-config", { ClusterConfiguration: writeYaml(storedBy(version, config)) });
}

export const KUBELET_CONFIGURATION = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  authentication: { anonymous: { enabled: false }, x509: { clientCAFile: "/etc/kubernetes/pki/ca.crt" } },
  authorization: { mode: "Webhook" },
  cgroupDriver: "systemd",
  clusterDNS: ["10.96.0.10"],
  clusterDomain: "cluster.local",
  healthzPort: 10248,
  rotateCertificates: true,
  staticPodPath: "/etc/kubernetes/manifests",
};

const CORE_DNS_PLUGINS = [
  "errors",
  "health",
  "ready",
  "kubernetes cluster.local in-addr.arpa ip6.arpa",
  "prometheus :9153",
  "forward . /etc/resolv.conf",
  "cache 30",
  "loop",
  "reload",
  "loadbalance",
];

/** kubeadm's own form of an add-on, with its image at that tag. */
export function withTag(stock: Doc, tag: string): Doc & Workload {
  const workload = structuredClone(stock) as Doc & Workload;
  for (const container of workload.spec.template.spec.containers) container.image += `:${tag}`;
  return workload;
}

/** Writes two of the bindings that let nodes join, as `kubeadm init` and every `upgrade apply` do. */
export function bindBootstrapRoles({ tables }: Model): void {
  const binding = (metadata: Metadata, kind: string, name: string): KubeObject =>
    ({ metadata, subjects: [{ kind, name }] }) as KubeObject;
  const clusterInfo = { namespace: "kube-public", name: "kubeadm:bootstrap-signer-clusterinfo" };
  const approval = { name: "kubeadm:node-autoapprove-bootstrap" };
  tables.roleBindings.put(binding(clusterInfo, "User", "system:anonymous"));
  tables.clusterRoleBindings.put(binding(approval, "Group", "system:bootstrappers:kubeadm:default-node-token"));
}

/** Writes the add-on as kubeadm does: all of it afresh, but for CoreDNS's replicas and Corefile. */
export function installAddon(model: Model, addon: Addon, version: string, patches: HostFile[] = []): void {
  const config = clusterConfiguration(model);
  const images = { imageRepository: config?.imageRepository ?? "registry.k8s.io" };
  const table = addon === "coredns" ? model.tables.deployments : model.tables.daemonSets;
  const old = table.get(`${SYSTEM_NAMESPACE}/${addon}`);
  let workload: Workload;
  if (addon === "coredns") {
    const Corefile = `.:53 {\n${CORE_DNS_PLUGINS.map((plugin) => `    ${plugin}\n`).join("")}}\n`;
    if (!configData(model, addon)) putConfig(model, addon, { Corefile });
    const stock = withTag(stockCoreDns(images), companionsOf(version).coreDns);
    stock.spec.replicas = old?.spec.replicas ?? 2;
    workload = applyPatches(stock, "corednsdeployment", asPatches(patches)) as Doc & Workload;
  } else {
    const clusters = [{ name: "default", cluster: { server: `https://${config?.controlPlaneEndpoint}` } }];
    const settings = writeYaml({
      apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
      kind: "KubeProxyConfiguration",
      mode: "",
    });
    const kubeconfig = writeYaml({ apiVersion: "v1", kind: "Config", clusters });
    putConfig(model, addon, { "config.conf": settings, ...configData(model, addon), "kubeconfig.conf": kubeconfig });
    const known = minorOf(version) >= FIRST_MINOR_PATCHING_KUBE_PROXY ? patches : [];
    const stock = withTag(stockKubeProxy(images), `v${version}`);
    workload = applyPatches(stock, "kubeproxydaemonset", asPatches(known)) as Doc & Workload;
  }
  if (JSON.stringify(old?.spec) === JSON.stringify(workload.spec)) return;
  const metadata = { ...workload.metadata, generation: (old?.metadata.generation ?? 0) + 1 };
  table.put({ ...workload, metadata, status: old?.status });
}
