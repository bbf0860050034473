import { lacksNetworkPlugin } from "../../../kube/objects.js";
import { DAY } from "../../../util/duration.js";
import { newest, oldest } from "../../../util/version.js";
import {
  ADDONS,
  bindBootstrapRoles,
  clusterConfiguration,
  configData,
  ENDPOINT,
  installAddon,
  KUBELET_CONFIGURATION,
  putConfig,
  uploadConfiguration,
} from "../cluster/addons.js";
import { reconcileBudget } from "../cluster/budgets.js";
import { elect, RENEWAL_MS } from "../cluster/control-plane.js";
import { startControllers } from "../cluster/triggers.js";
import { updateStatus, WORKLOAD_TABLES } from "../cluster/workloads.js";
import { writeYaml } from "../memo.js";
import { Model } from "../model.js";
import { DEFAULT_VERSION } from "../releases.js";
import type { HostSpec, WorldSpec } from "../spec.js";
import { LEADERS, type WorldState } from "../state.js";
import { copyObjects, hostsFor } from "./copy.js";
import { addHelmRevision } from "./helm.js";
import { addHost } from "./machines.js";
import { addOperators, addWorkload, populate, SHOP } from "./workloads.js";

const START_TIME = Date.UTC(2026, 0, 5, 9);

/** Control planes `cp1`, `cp2`, … and workers `w1`, `w2`, …. */
export function fakeHosts(controlPlanes: number, workers: number): HostSpec[] {
  return [
    ...Array.from({ length: controlPlanes }, (_, at): HostSpec => ({ name: `cp${at + 1}`, role: "control-plane" })),
    ...Array.from({ length: workers }, (_, at): HostSpec => ({ name: `w${at + 1}`, role: "worker" })),
  ];
}

function emptyState(spec: WorldSpec): WorldState {
  const adminFiles = Object.entries(spec.adminFiles ?? {}).map(([path, text]) => [
    path,
    Buffer.from(text).toString("base64"),
  ]);
  return {
    serial: 0,
    startTime: spec.startTime ?? START_TIME,
    machines: {},
    externalEtcd: spec.externalEtcd ?? false,
    etcdAlarms: [],
    noNetworkPlugin: spec.noNetworkPlugin ?? spec.objects?.nodes?.every(lacksNetworkPlugin) ?? false,
    leaders: {},
    parked: { api: [], "kube-controller-manager": [], "kube-scheduler": [] },
    behaviours: { "DaemonSet kube-system/kube-proxy": { startMs: 1500, stopMs: 500 } },
    revisions: {},
    claimTemplates: {},
    installed: [],
    absentManagers: {},
    releases: [...(spec.releases ?? [])],
    containerdReleases: spec.containerdReleases,
    missingImages: [],
    deprecatedApis: spec.deprecatedApis ?? [],
    applied: spec.applied,
    shellRules: structuredClone(spec.shell ?? []),
    shellRuns: [],
    httpRules: [],
    harms: [],
    adminFiles: Object.fromEntries(adminFiles),
  };
}

function addConfiguration(model: Model, { objects, externalEtcd }: WorldSpec, version: string): void {
  for (const configMap of Object.values(objects?.configMaps ?? {}))
    if (configMap) model.tables.configMaps.put(configMap);
  if (!configData(model, "kubelet-config"))
    putConfig(model, "kubelet-config", { kubelet: writeYaml(KUBELET_CONFIGURATION) });
  const standard = {
    certificatesDir: "/etc/kubernetes/pki",
    clusterName: "kubernetes",
    controlPlaneEndpoint: `${ENDPOINT.address}:${ENDPOINT.port}`,
    etcd: externalEtcd ? { external: { endpoints: ["https://192.0.2.2:2379"] } } : { local: {} },
    imageRepository: "registry.k8s.io",
    networking: { dnsDomain: "cluster.local", podSubnet: "10.244.0.0/16", serviceSubnet: "10.96.0.0/12" },
  };
  if (!clusterConfiguration(model)) uploadConfiguration(model, standard, objects?.configuredVersion ?? version);
  model.state.externalEtcd ||= clusterConfiguration(model)?.etcd?.external !== undefined;
}

export function buildModel(spec: WorldSpec): Model {
  const state = emptyState(spec);
  const model = new Model(state, state.startTime);
  const { objects, version = DEFAULT_VERSION, certificateDays = 300 } = spec;
  const hosts = objects ? hostsFor(objects, spec.hosts ?? []) : (spec.hosts ?? fakeHosts(1, 2));
  const controlPlanes = hosts.filter(({ role }) => role === "control-plane");
  const versions = controlPlanes.map((host) => host.controlPlaneVersion ?? host.version ?? version);
  const addonVersion = oldest(versions) ?? version;
  addConfiguration(model, spec, newest(versions) ?? version);

  const setting = { model, spec, version, certificatesExpire: model.now + certificateDays * DAY };
  const nodes = new Map(objects?.nodes?.map((node) => [node.metadata.name, node]));
  // kubeadm's taint would leave a cluster without workers nowhere to run anything.
  const defaults = hosts.some(({ role = "worker" }) => role === "worker") ? {} : { taints: [] };
  hosts.forEach((host, at) => {
    addHost(setting, { ...host, taints: host.taints ?? defaults.taints }, at, nodes.get(host.nodeName ?? host.name));
  });
  state.releases = [...new Set([...state.releases, ...Object.values(state.machines).map((it) => it.versions.kubelet)])];

  bindBootstrapRoles(model);
  if (objects) copyObjects(model, objects);
  else {
    for (const addon of ADDONS) if (!spec.removedAddons?.includes(addon)) installAddon(model, addon, addonVersion);
    for (const addon of [...model.tables.daemonSets.all(), ...model.tables.deployments.all()]) populate(model, addon);
  }
  for (const workload of spec.workloads ?? (objects ? [] : [SHOP])) addWorkload(model, workload);
  for (const revision of spec.helm ?? []) addHelmRevision(model, revision);
  addOperators(model, spec.operators ?? {});

  for (const kind of Object.values(WORKLOAD_TABLES))
    for (const workload of model.tables[kind].all()) updateStatus(model, workload);
  for (const key of model.tables.budgets.items.keys()) reconcileBudget(model, key);
  for (const leader of LEADERS) elect(model, leader);
  model.once(RENEWAL_MS, "renew-leases");
  model.later(Math.max(0, certificateDays * DAY), { type: "certificates-expire", subject: "" });
  model.store.forgetHistory();
  startControllers(model);
  return model;
}
