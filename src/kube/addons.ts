import { imageVersion } from "../util/version.js";
import type { Workload } from "./types.js";
import type { Doc } from "./yaml.js";
import { textAt } from "./yaml.js";

/** Before it, kuberoll applies CoreDNS's patches itself, once kubeadm has run. */
export const FIRST_MINOR_PATCHING_COREDNS = 31;
/** Before it, kuberoll applies kube-proxy's patches itself, and has kubeadm skip the add-on where it can. */
export const FIRST_MINOR_PATCHING_KUBE_PROXY = 37;
/** Before it, kubeadm cannot be told to leave an add-on alone, and does so only if its ConfigMap is missing. */
export const FIRST_MINOR_SKIPPING_ADDONS = 32;

export const CRITICAL = { key: "CriticalAddonsOnly", operator: "Exists" };
export const onRole = (role: string): Doc => ({ key: `node-role.kubernetes.io/${role}`, effect: "NoSchedule" });

function imageOf(configuration: Doc): string {
  const shared = textAt(configuration, "imageRepository") ?? "registry.k8s.io";
  const inherited = ["registry.k8s.io", "k8s.gcr.io"].includes(shared) ? `${shared}/coredns` : shared;
  return `${textAt(configuration, "dns", "imageRepository") ?? inherited}/coredns`;
}

/** What kubeadm deploys. It cannot be asked: before 1.32 it prints this only for a default configuration. */
export function stockCoreDns(configuration: Doc): Doc {
  const labels = { "k8s-app": "kube-dns" };
  const sameApp = { matchExpressions: [{ key: "k8s-app", operator: "In", values: ["kube-dns"] }] };
  const apart = { weight: 100, podAffinityTerm: { labelSelector: sameApp, topologyKey: "kubernetes.io/hostname" } };
  const container = {
    name: "coredns",
    image: imageOf(configuration),
    imagePullPolicy: "IfNotPresent",
    args: ["-conf", "/etc/coredns/Corefile"],
    resources: { limits: { memory: "170Mi" }, requests: { cpu: "100m", memory: "70Mi" } },
    volumeMounts: [{ name: "config-volume", mountPath: "/etc/coredns", readOnly: true }],
    ports: [
      { name: "dns", containerPort: 53, protocol: "UDP" },
      { name: "dns-tcp", containerPort: 53, protocol: "TCP" },
      { name: "metrics", containerPort: 9153, protocol: "TCP" },
    ],
    livenessProbe: {
      httpGet: { path: "/health", port: 8080 },
      initialDelaySeconds: 60,
      timeoutSeconds: 5,
      failureThreshold: 5,
    },
    readinessProbe: { httpGet: { path: "/ready", port: 8181 } },
    securityContext: {
      allowPrivilegeEscalation: false,
      capabilities: { add: ["NET_BIND_SERVICE"], drop: ["ALL"] },
      readOnlyRootFilesystem: true,
    },
  };
  const pod = {
    affinity: { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [apart] } },
    containers: [container],
    dnsPolicy: "Default",
    nodeSelector: { "kubernetes.io/os": "linux" },
    priorityClassName: "system-cluster-critical",
    serviceAccountName: "coredns",
    tolerations: [CRITICAL, onRole("control-plane")],
    volumes: [
      { name: "config-volume", configMap: { name: "coredns", items: [{ key: "Corefile", path: "Corefile" }] } },
    ],
  };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "coredns", namespace: "kube-system", labels },
    spec: {
      selector: { matchLabels: labels },
      strategy: { type: "RollingUpdate", rollingUpdate: { maxUnavailable: 1 } },
      template: { metadata: { labels }, spec: pod },
    },
  };
}

/** What kubeadm deploys, with the API's defaults filled in. */
export function stockKubeProxy(configuration: Doc): Doc {
  const labels = { "k8s-app": "kube-proxy" };
  const container = {
    name: "kube-proxy",
    image: `${textAt(configuration, "imageRepository") ?? "registry.k8s.io"}/kube-proxy`,
    imagePullPolicy: "IfNotPresent",
    command: [
      "/usr/local/bin/kube-proxy",
      "--config=/var/lib/kube-proxy/config.conf",
      "--hostname-override=$(NODE_NAME)",
    ],
    env: [{ name: "NODE_NAME", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } }],
    securityContext: { privileged: true },
    volumeMounts: [
      { name: "kube-proxy", mountPath: "/var/lib/kube-proxy" },
      { name: "xtables-lock", mountPath: "/run/xtables.lock" },
      { name: "lib-modules", mountPath: "/lib/modules", readOnly: true },
    ],
  };
  const pod = {
    containers: [container],
    dnsPolicy: "ClusterFirst",
    hostNetwork: true,
    nodeSelector: { "kubernetes.io/os": "linux" },
    priorityClassName: "system-node-critical",
    serviceAccountName: "kube-proxy",
    tolerations: [{ operator: "Exists" }],
    volumes: [
      { name: "kube-proxy", configMap: { name: "kube-proxy" } },
      { name: "xtables-lock", hostPath: { path: "/run/xtables.lock", type: "FileOrCreate" } },
      { name: "lib-modules", hostPath: { path: "/lib/modules" } },
    ],
  };
  return {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { name: "kube-proxy", namespace: "kube-system", labels },
    spec: {
      selector: { matchLabels: labels },
      updateStrategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
      template: { metadata: { labels }, spec: pod },
    },
  };
}

export function addonImage(addon: Workload | undefined): string | undefined {
  return addon?.spec.template.spec.containers[0]?.image;
}

export function addonVersion(addon: Workload | undefined): string | undefined {
  return imageVersion(addonImage(addon));
}
