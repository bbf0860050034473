import { runChecks } from "../../src/checks/index.js";
import { builtInReleases } from "../../src/kube/releases/load.js";
import { readSettings } from "../../src/survey/settings.js";

export const NOW = Date.parse("2026-01-01T00:00:00Z");
export const DAY = 86_400_000;
export const GIB = 2 ** 30;
const COMPONENTS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd"];
const DEFAULTS = readSettings({ get: () => undefined, origin: () => undefined });

export const ready = (status) => [{ type: "Ready", status: status ? "True" : "False" }];

export function node(name, { labels, cpu = "4", ...spec } = {}) {
  return {
    metadata: { name, labels: { "kubernetes.io/hostname": name, ...labels } },
    spec,
    status: {
      conditions: ready(true),
      allocatable: { cpu, memory: "16Gi", pods: "110" },
      nodeInfo: { kubeletVersion: "v1.32.3", containerRuntimeVersion: "containerd://1.7.24" },
    },
  };
}

export function pod(name, nodeName, { app = name, owner = "StatefulSet", cpu, healthy = true, ...spec } = {}) {
  const ownerReferences = owner ? [{ kind: owner, name: app, controller: true }] : undefined;
  return {
    metadata: { name, namespace: "shop", labels: { app }, ownerReferences },
    spec: { nodeName, containers: [{ name: "main", resources: cpu && { requests: { cpu } } }], ...spec },
    status: { phase: "Running", conditions: ready(healthy) },
  };
}

export function manifest(name, file = `${name}.yaml`, command = []) {
  const content = JSON.stringify({ metadata: { name, namespace: "kube-system" }, spec: { containers: [{ command }] } });
  return { path: `/etc/kubernetes/manifests/${file}`, content };
}

function member(name, version) {
  const isControlPlane = name.startsWith("cp");
  const own = isControlPlane ? COMPONENTS : [];
  const taints = isControlPlane ? [{ key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" }] : undefined;
  return {
    name,
    nodeName: name,
    isControlPlane,
    selected: true,
    node: node(name, { taints }),
    kubeletVersion: version,
    components: Object.fromEntries(own.map((each) => [each, each === "etcd" ? "3.5.16" : version])),
    facts: {
      clock: { hostTime: NOW, adminTime: NOW, uncertaintyMs: 50 },
      hostname: name,
      kernel: "6.1.0-18-amd64",
      cgroupVersion: 1,
      jobs: [],
      node: {
        builder: "kubeadm",
        isControlPlane,
        install: {
          kind: "apt",
          repository: { file: "kubernetes.list", url: "https://mirror.invalid/", legacy: false },
        },
        kubelet: { args: [], unitFiles: [] },
        runtime: { name: "containerd", version: "1.7.24" },
        manifests: own.map((each) => manifest(each)),
        kubeadmBackups: [],
        patches: [],
        certificates: [{ name: "apiserver", expires: NOW + 300 * DAY, isAuthority: false }],
        hasCaKey: true,
        disks: ["/var/lib", "/usr"].map((path) => ({ path, mount: "/", freeBytes: 50 * GIB, totalBytes: 100 * GIB })),
      },
    },
  };
}

/** A healthy cluster for a test to spoil. Hosts named `cp...` are control planes. */
export class Scene {
  settings = {};
  unfinished = undefined;
  releases = builtInReleases();
  etcd = { value: { members: [{ name: "cp1", healthy: true, learner: false, version: "3.5.16" }], alarms: [] } };

  constructor({ hosts = ["cp1", "w1", "w2"], from = "1.32.3", path = ["1.33.4"] } = {}) {
    this.path = path;
    this.members = hosts.map((name) => member(name, from));
    this.changing = [...this.members];
    this.hosts = Object.fromEntries(this.members.map((each) => [each.name, each]));
    const mirrors = this.members.flatMap(({ name, components }) =>
      Object.keys(components).map((component) => {
        const mirror = pod(`${component}-${name}`, name, { owner: "Node" });
        Object.assign(mirror.metadata, {
          namespace: "kube-system",
          annotations: { "kubernetes.io/config.mirror": "1" },
        });
        return mirror;
      }),
    );
    this.operators = {
      cephClusters: [],
      longhornVolumes: [],
      longhornReplicas: [],
      longhornSettings: [],
      postgresClusters: [],
    };
    this.cluster = {
      nodes: this.members.map((each) => each.node),
      pods: mirrors,
      budgets: [],
      workloads: [],
      claims: [],
      volumes: [],
      services: [],
      webhooks: [],
      operators: { value: this.operators },
      configMaps: {},
      addons: {},
    };
    const offers = () => new Map(path.map((version) => [version, { value: { offered: true, source: "the mirror" } }]));
    this.target = {
      packages: new Map(hosts.map((name) => [name, offers()])),
      images: { value: {} },
      deprecatedApis: new Map([["cp1", { value: [] }]]),
    };
  }

  /** A workload with a pod on each of `nodes`, and a budget of its name if one is given. */
  app(name, nodes, budget, options = {}) {
    const pods = nodes.map((on, at) => pod(`${name}-${at}`, on, { app: name, ...options }));
    this.cluster.pods.push(...pods);
    const spec = { replicas: nodes.length, template: { spec: { containers: [] } } };
    this.cluster.workloads.push({ kind: options.owner ?? "StatefulSet", metadata: { name, namespace: "shop" }, spec });
    if (budget) this.budget(name, { app: name }, budget);
    return pods;
  }

  budget(name, matchLabels, spec) {
    this.cluster.budgets.push({ metadata: { name, namespace: "shop" }, spec: { selector: { matchLabels }, ...spec } });
  }

  configMap(name, key, value) {
    this.cluster.configMaps[name] = { data: { [key]: JSON.stringify(value) } };
  }

  leaveOut(name) {
    this.changing = this.changing.filter((each) => each.name !== name);
  }

  findings() {
    return this.checked().findings;
  }

  checked() {
    const { members, etcd, unfinished, path, target, changing, podImages, maxUnavailable } = this;
    const cluster = this.apiError ? { error: this.apiError } : { value: this.cluster };
    const settings = { ...DEFAULTS, ...this.settings };
    const survey = {
      takenAt: NOW,
      releases: this.releases,
      contacts: [],
      members,
      cluster,
      etcd,
      unfinished,
      podImages,
    };
    return runChecks({
      survey,
      path,
      target,
      changing,
      draining: changing,
      maxUnavailable,
      settingsOf: () => settings,
    });
  }

  /** Each as `id subject`. */
  of(severity) {
    return this.findings()
      .filter((finding) => finding.severity === severity)
      .map(({ id, subject }) => `${id} ${subject}`);
  }

  find(id) {
    return this.findings().find((finding) => finding.id === id);
  }
}
