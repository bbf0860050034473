import { createHash } from "node:crypto";
import type { WorkloadSpec } from "../../src/drivers/fake/spec.js";
import { parseImage } from "../../src/kube/images.js";

/**
 * The usual add-ons as their default installs leave them, cut down to what a drain looks at. Written from their charts,
 * manifests and operators' source.
 */

interface Traits extends Partial<WorkloadSpec> {
  images: string[];
  initImages?: string[];
  pull?: "Always";
  /** By name. Each is mounted, and `readOnly` names those that no container writes to. */
  emptyDirs?: string[];
  inMemory?: string[];
  hostPaths?: Record<string, string>;
  readOnly?: string[];
  hostPorts?: number[];
  hostNetwork?: boolean;
  tolerations?: object[];
  /** Whether its pods prefer to be on different nodes. `onePerNode` requires it. */
  spreads?: boolean;
  grace?: number;
}

const HOSTNAME = "kubernetes.io/hostname";
const LINUX = { "kubernetes.io/os": "linux" };
const EVERY_TAINT = [{ operator: "Exists" }];
const EVERY_EFFECT = ["NoSchedule", "NoExecute"].map((effect) => ({ operator: "Exists", effect }));
const CONTROL_PLANE = [
  { key: "CriticalAddonsOnly", operator: "Exists" },
  { key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" },
];
const sha256 = (text: string) => `sha256:${createHash("sha256").update(text).digest("hex")}`;
const pinned = (image: string) => `${image}@${sha256(image)}`;

function workload(name: string, traits: Traits): WorkloadSpec {
  const { images, initImages = [], pull = "IfNotPresent", emptyDirs = [], inMemory = [], hostPaths = {} } = traits;
  const { readOnly = [], hostPorts = [], hostNetwork, tolerations, spreads, grace = 30, podSpec } = traits;
  const labels = traits.labels ?? { app: name.split("/")[1] };
  const volumes = [
    ...emptyDirs.map((name) => ({ name, emptyDir: {} })),
    ...inMemory.map((name) => ({ name, emptyDir: { medium: "Memory" } })),
    ...Object.entries(hostPaths).map(([name, path]) => ({ name, hostPath: { path } })),
  ];
  const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: `/${name}`, readOnly: readOnly.includes(name) }));
  const container = (prefix: string) => (image: string, at: number) => ({
    name: `${prefix}${at}`,
    image,
    imagePullPolicy: pull,
    volumeMounts,
    ports: prefix === "main" && at === 0 ? hostPorts.map((port) => ({ containerPort: port, hostPort: port })) : [],
  });
  const podAffinityTerm = { labelSelector: { matchLabels: labels }, topologyKey: HOSTNAME };
  const podAntiAffinity = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm }] };
  return {
    ...traits,
    name,
    labels,
    podSpec: {
      containers: images.map(container("main")),
      initContainers: initImages.map(container("init")),
      volumes,
      hostNetwork,
      tolerations,
      terminationGracePeriodSeconds: grace,
      ...(spreads && { affinity: { podAntiAffinity } }),
      ...podSpec,
    },
  };
}

export function ingressNginx(kind: "Deployment" | "DaemonSet"): WorkloadSpec[] {
  const certgen = pinned("registry.k8s.io/ingress-nginx/kube-webhook-certgen:v1.6.9");
  return [
    workload("ingress-nginx/ingress-nginx-controller", {
      kind,
      images: [pinned("registry.k8s.io/ingress-nginx/controller:v1.15.1")],
      nodeSelector: LINUX,
      hostPorts: kind === "DaemonSet" ? [80, 443] : [],
      grace: 300,
      stopSeconds: 12,
    }),
    ...["create", "patch"].map((name) =>
      workload(`ingress-nginx/ingress-nginx-admission-${name}`, { kind: "Job", images: [certgen], runSeconds: 1 }),
    ),
  ];
}

export const CERT_MANAGER = ["controller", "cainjector", "webhook"].map((name) =>
  workload(`cert-manager/cert-manager-${name}`, {
    images: [`quay.io/jetstack/cert-manager-${name}:v1.17.2`],
    nodeSelector: LINUX,
  }),
);

export const METRICS_SERVER = [
  workload("kube-system/metrics-server", {
    images: ["registry.k8s.io/metrics-server/metrics-server:v0.7.2"],
    emptyDirs: ["tmp-dir"],
    nodeSelector: LINUX,
  }),
];

const RELOADER = "quay.io/prometheus-operator/prometheus-config-reloader:v0.82.2";
const GRAFANA_SIDECAR = "quay.io/kiwigrid/k8s-sidecar:1.30.0";

export const KUBE_PROMETHEUS_STACK = [
  workload("monitoring/operator", { images: ["quay.io/prometheus-operator/prometheus-operator:v0.82.2"] }),
  ...[
    ["prometheus", "v3.4.0", 600],
    ["alertmanager", "v0.28.1", 120],
  ].map(([name, tag, grace]) =>
    workload(`monitoring/${name}`, {
      kind: "StatefulSet",
      images: [`quay.io/prometheus/${name}:${tag}`, RELOADER],
      initImages: [RELOADER],
      emptyDirs: [`${name}-db`],
      inMemory: ["config-out"],
      spreads: true,
      grace: Number(grace),
    }),
  ),
  workload("monitoring/grafana", {
    images: [GRAFANA_SIDECAR, GRAFANA_SIDECAR, "docker.io/grafana/grafana:12.0.0"],
    emptyDirs: ["storage", "search", "sc-dashboard-volume", "sc-datasources-volume"],
  }),
  workload("monitoring/kube-state-metrics", {
    images: ["registry.k8s.io/kube-state-metrics/kube-state-metrics:v2.15.0"],
  }),
  workload("monitoring/node-exporter", {
    kind: "DaemonSet",
    images: ["quay.io/prometheus/node-exporter:v1.9.1"],
    annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "true" },
    hostPaths: { proc: "/proc", sys: "/sys", root: "/" },
    readOnly: ["proc", "sys", "root"],
    hostNetwork: true,
    hostPorts: [9100],
    tolerations: [{ operator: "Exists", effect: "NoSchedule" }],
  }),
];

const ARGO = "quay.io/argoproj/argocd:v3.0.5";
const argo = (name: string, traits: Partial<Traits>) =>
  workload(`argocd/argocd-${name}`, { images: [ARGO], pull: "Always", nodeSelector: LINUX, spreads: true, ...traits });

export const ARGO_CD = [
  argo("application-controller", {
    kind: "StatefulSet",
    emptyDirs: ["argocd-home", "argocd-application-controller-tmp"],
  }),
  argo("applicationset-controller", { emptyDirs: ["gpg-keyring", "tmp"], spreads: false }),
  argo("dex-server", {
    images: ["ghcr.io/dexidp/dex:v2.41.1"],
    initImages: [ARGO],
    emptyDirs: ["static-files", "dexconfig"],
  }),
  argo("notifications-controller", { spreads: false }),
  argo("redis", { images: ["public.ecr.aws/docker/library/redis:7.2.7-alpine"], initImages: [ARGO] }),
  argo("repo-server", {
    initImages: [ARGO],
    emptyDirs: ["gpg-keyring", "tmp", "helm-working-dir", "var-files", "plugins"],
  }),
  argo("server", { emptyDirs: ["plugins-home", "tmp"] }),
];

const LONGHORN_MANAGER = "longhornio/longhorn-manager:v1.8.1";
const CSI_SOCKET = { "socket-dir": "/var/lib/kubelet/plugins/driver.longhorn.io" };
const ENGINE_BINARIES = { "engine-binaries": "/var/lib/longhorn/engine-binaries/" };

/** The fake's Longhorn makes the instance managers and their PodDisruptionBudgets. These are their volumes. */
export const INSTANCE_MANAGER_VOLUMES = Object.entries({
  host: "/",
  ...ENGINE_BINARIES,
  metadata: "/var/lib/longhorn/metadata/",
  "unix-domain-socket": "/var/lib/longhorn/unix-domain-socket/",
  log: "/var/lib/longhorn/logs/",
}).map(([name, path]) => ({ name, hostPath: { path } }));

export const LONGHORN = [
  workload("longhorn-system/longhorn-manager", {
    kind: "DaemonSet",
    images: [LONGHORN_MANAGER, "longhornio/longhorn-share-manager:v1.8.1"],
    hostPaths: { boot: "/boot/", dev: "/dev/", proc: "/proc/", etc: "/etc/", longhorn: "/var/lib/longhorn/" },
    readOnly: ["boot", "proc", "etc"],
  }),
  workload("longhorn-system/longhorn-csi-plugin", {
    kind: "DaemonSet",
    images: ["longhornio/csi-node-driver-registrar:v2.13.0", LONGHORN_MANAGER],
    hostPaths: { ...CSI_SOCKET, "pods-mount-dir": "/var/lib/kubelet/pods", "host-dev": "/dev" },
  }),
  workload("longhorn-system/longhorn-driver-deployer", { images: [LONGHORN_MANAGER], initImages: [LONGHORN_MANAGER] }),
  workload("longhorn-system/longhorn-ui", {
    replicas: 2,
    images: ["longhornio/longhorn-ui:v1.8.1"],
    emptyDirs: ["nginx-cache", "nginx-config", "var-run"],
    spreads: true,
  }),
  ...["attacher", "provisioner", "resizer", "snapshotter"].map((name, at) =>
    workload(`longhorn-system/csi-${name}`, {
      replicas: 3,
      images: [`longhornio/csi-${name}:v4.8.1`],
      hostPaths: CSI_SOCKET,
      budget: at < 2 ? { minAvailable: 1 } : undefined,
      spreads: true,
    }),
  ),
  workload("longhorn-system/nightly-backup-29000000", {
    kind: "Job",
    images: [LONGHORN_MANAGER],
    hostPaths: ENGINE_BINARIES,
  }),
  // Its owner, a ShareManager, is the test's to add.
  workload("longhorn-system/share-manager-pvc-shared", {
    kind: "Pod",
    images: ["longhornio/longhorn-share-manager:v1.8.1"],
    hostPaths: { "host-dev": "/dev", "host-sys": "/sys", "host-proc": "/proc", "lib-modules": "/lib/modules" },
    readOnly: ["lib-modules"],
  }),
];

export const CALICO = [
  workload("tigera-operator/tigera-operator", {
    images: ["quay.io/tigera/operator:v1.36.7"],
    hostPaths: { "var-lib-calico": "/var/lib/calico" },
    readOnly: ["var-lib-calico"],
    hostNetwork: true,
    nodeSelector: LINUX,
    tolerations: EVERY_EFFECT,
    grace: 60,
  }),
  workload("calico-system/calico-node", {
    kind: "DaemonSet",
    images: ["docker.io/calico/node:v3.29.3"],
    initImages: ["docker.io/calico/cni:v3.29.3"],
    hostPaths: { "var-lib-calico": "/var/lib/calico", "var-run-calico": "/var/run/calico", bin: "/opt/cni/bin" },
    hostNetwork: true,
    tolerations: EVERY_EFFECT,
  }),
  // Newer operators give it fewer tolerations. With these it can come back to a cordoned node.
  workload("calico-system/calico-typha", {
    replicas: 2,
    images: ["docker.io/calico/typha:v3.29.3"],
    budget: { maxUnavailable: 1 },
    hostNetwork: true,
    hostPorts: [5473],
    tolerations: EVERY_EFFECT,
    grace: 300,
  }),
  workload("calico-system/calico-kube-controllers", {
    images: ["docker.io/calico/kube-controllers:v3.29.3"],
    tolerations: CONTROL_PLANE,
  }),
  workload("calico-apiserver/calico-apiserver", {
    replicas: 2,
    images: ["docker.io/calico/apiserver:v3.29.3"],
    budget: { maxUnavailable: 1 },
    tolerations: CONTROL_PLANE,
    spreads: true,
  }),
];

const BESIDE_CILIUM = { labelSelector: { matchLabels: { app: "cilium" } }, topologyKey: HOSTNAME };

export const CILIUM = [
  workload("kube-system/cilium", {
    kind: "DaemonSet",
    images: [pinned("quay.io/cilium/cilium:v1.18.1")],
    emptyDirs: ["tmp"],
    hostPaths: { "cilium-run": "/var/run/cilium", "bpf-maps": "/sys/fs/bpf", "cni-path": "/opt/cni/bin" },
    hostNetwork: true,
    tolerations: EVERY_TAINT,
  }),
  workload("kube-system/cilium-operator", {
    replicas: 2,
    images: [pinned("quay.io/cilium/operator-generic:v1.18.1")],
    hostNetwork: true,
    hostPorts: [9963],
    onePerNode: true,
    nodeSelector: LINUX,
    tolerations: EVERY_TAINT,
  }),
  workload("kube-system/hubble-relay", {
    images: [pinned("quay.io/cilium/hubble-relay:v1.18.1")],
    podSpec: { affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [BESIDE_CILIUM] } } },
    grace: 1,
  }),
  workload("kube-system/hubble-ui", {
    images: ["quay.io/cilium/hubble-ui:v0.13.2", "quay.io/cilium/hubble-ui-backend:v0.13.2"].map(pinned),
    emptyDirs: ["tmp-dir"],
  }),
];

const CEPH = "quay.io/ceph/ceph:v19.2.2";

/** With a monitor on each of these nodes. The fake's Rook makes the OSDs. */
export function rook(nodes: string[]): WorkloadSpec[] {
  const logs = { "rook-ceph-log": "/var/lib/rook/rook-ceph/log", "rook-ceph-crash": "/var/lib/rook/rook-ceph/crash" };
  return [
    workload("rook-ceph/rook-ceph-operator", {
      images: ["docker.io/rook/ceph:v1.17.2"],
      emptyDirs: ["rook-config", "default-config-dir"],
    }),
    workload("rook-ceph/rook-ceph-tools", { images: [CEPH], emptyDirs: ["ceph-config"] }),
    workload("rook-ceph/rook-ceph-mgr-a", { images: [CEPH], emptyDirs: ["ceph-daemon-data"], hostPaths: logs }),
    ...nodes.map((node) =>
      workload(`rook-ceph/rook-ceph-mon-${node}`, {
        images: [CEPH],
        hostPaths: { ...logs, "ceph-daemon-data": `/var/lib/rook/mon-${node}/data` },
        nodeSelector: { [HOSTNAME]: node },
      }),
    ),
  ];
}

export const SMALL_ONES = [
  workload("local-path-storage/local-path-provisioner", { images: ["rancher/local-path-provisioner:v0.0.31"] }),
  workload("metallb-system/controller", {
    images: ["quay.io/metallb/controller:v0.14.9"],
    nodeSelector: LINUX,
    grace: 0,
  }),
  workload("metallb-system/speaker", {
    kind: "DaemonSet",
    images: ["quay.io/metallb/speaker:v0.14.9"],
    hostNetwork: true,
    hostPorts: [7472, 7946],
    tolerations: CONTROL_PLANE,
  }),
  // Kubespray's.
  workload("kube-system/dns-autoscaler", {
    images: ["registry.k8s.io/cpa/cluster-proportional-autoscaler:v1.8.8"],
    nodeSelector: LINUX,
    tolerations: CONTROL_PLANE,
  }),
  workload("kube-system/csi-cinder-controllerplugin", {
    images: ["registry.k8s.io/provider-os/cinder-csi-plugin:v1.30.0"],
    emptyDirs: ["socket-dir"],
    hostPaths: { "ca-certs": "/etc/ssl/certs" },
    readOnly: ["ca-certs"],
  }),
];

/** A Node's entry for an image that containerd pulled: by digest, and by tag unless the pod asked for a digest. */
export function pulled(image: string): { names: string[] } {
  const { fullName } = parseImage(image);
  return {
    names: image.includes("@") ? [fullName] : [`${fullName.replace(/:[^:/]*$/, "")}@${sha256(image)}`, fullName],
  };
}
