import { PACKAGE_NAMES } from "../../../host/facts.js";
import { applyPatches, asPatches } from "../../../kube/patches.js";
import type { Labels, Node } from "../../../kube/types.js";
import { documentIn } from "../../../kube/yaml.js";
import { DAY, HOUR } from "../../../util/duration.js";
import { seriesOf } from "../../../util/version.js";
import { clusterConfiguration, configData } from "../cluster/addons.js";
import { HOSTNAME } from "../cluster/fit.js";
import { conditionsFor, publishDrivers, withConditionTaints } from "../cluster/nodes.js";
import { osOf } from "../machine/facts.js";
import { filesIn, KUBELET_CONFIG, manifestPath, PATCHES_DIR } from "../machine/files.js";
import { CERTIFICATES_OF, COMPONENTS, renderManifest } from "../machine/manifests.js";
import { writeMirrors } from "../machine/mirrors.js";
import { newBootId } from "../machine/power.js";
import { CRIO_SOCKET, socketOf } from "../machine/runtime-socket.js";
import { startContainer, wantedStaticPods } from "../machine/static-pods.js";
import { kubeletFiles } from "../machine/units.js";
import { writeYaml } from "../memo.js";
import type { Model } from "../model.js";
import type { HostSpec, WorldSpec } from "../spec.js";
import type { Machine } from "../state.js";

const CONTROL_PLANE = "node-role.kubernetes.io/control-plane";
const ALLOCATABLE = { cpu: "8", memory: "32Gi", "ephemeral-storage": "100Gi", pods: "110" };

export interface Setting {
  model: Model;
  spec: WorldSpec;
  version: string;
  certificatesExpire: number;
}

function certificatesFor({ model, certificatesExpire }: Setting, role: Machine["role"]): Record<string, number> {
  const isOurs = (name: string): boolean => !(model.state.externalEtcd && name.includes("etcd"));
  const isControlPlane = role === "control-plane";
  const leaves = ["kubelet-client", ...(isControlPlane ? [...CERTIFICATES_OF.values()].flat() : [])];
  const authorities = isControlPlane ? ["ca", "etcd/ca", "front-proxy-ca"] : ["ca"];
  return Object.fromEntries([
    ...leaves.filter(isOurs).map((name) => [name, certificatesExpire]),
    ...authorities.filter(isOurs).map((name) => [name, model.now + 3600 * DAY]),
  ]);
}

/** `node` is a copied Node; without one, a Node is made. */
export function addHost(setting: Setting, host: HostSpec, number: number, node: Node | undefined): void {
  const { model } = setting;
  const { name, nodeName = name, role = "worker", version = setting.version, install: kind = "apt", dead } = host;
  const allocatable: Labels = node?.status.allocatable ?? { ...ALLOCATABLE, ...host.allocatable };
  const reportedAt = model.now - HOUR - (number % 10) * 1000;
  const address = node?.status.addresses?.find(({ type }) => type === "InternalIP")?.address;
  const runtime = host.runtime ?? node?.status.nodeInfo.containerRuntimeVersion ?? "containerd://2.1.4";
  const runtimeSocket = runtime.startsWith("cri-o") ? CRIO_SOCKET : undefined;
  const machine: Machine = {
    name,
    nodeName,
    role,
    address: address ?? `198.18.${Math.floor(number / 240)}.${(number % 240) + 11}`,
    power: dead ? "dead" : "on",
    bootId: node?.status.nodeInfo.bootID ?? newBootId(model),
    isCut: false,
    refuses: host.refuses,
    files:
      role === "none"
        ? {}
        : kubeletFiles(version, configData(model, "kubelet-config")?.kubelet ?? "", socketOf({ runtimeSocket })),
    install: {
      kind,
      held: host.held ?? (kind === "apt" ? [...PACKAGE_NAMES] : []),
      interrupted: false,
      series: seriesOf(version),
    },
    builder: host.builder ?? "kubeadm",
    versions: { kubeadm: version, kubelet: version, kubectl: version },
    kubelet: {
      running: dead || role === "none" ? undefined : version,
      run: "first",
      reportedAt,
      stoppedAt: dead ? reportedAt : undefined,
      certificateExpires: setting.certificatesExpire,
    },
    brokenKubelet: host.brokenKubelet,
    etcdUpAt: host.etcdMember ? 0 : undefined,
    unitAwaitsKubelet: host.unitAwaitsKubelet,
    lateMirror: host.lateMirror,
    keepsOldMirror: host.keepsOldMirror,
    kubeadmFaults: [],
    staged: [],
    pushed: [],
    keptKubelets: {},
    staticPods: {},
    certificates: certificatesFor(setting, role),
    jobs: {},
    services: {
      containerd: { active: true, enabled: true },
      ...(host.etcdMember && { etcd: { active: true, enabled: true } }),
    },
    devices: Object.fromEntries(Object.entries(allocatable).filter(([resource]) => resource.includes("/"))),
    csiDrivers: host.csiDrivers ?? [],
    journal: [],
    rebootRequired: host.rebootRequired ?? false,
    kernel: host.kernel ?? node?.status.nodeInfo.kernelVersion ?? "6.8.0-51-generic",
    cgroupVersion: host.cgroupVersion ?? 2,
    runtime,
    runtimeSocket,
    brokenContainerd: host.brokenContainerd,
    hasFlexVolumes: role === "control-plane" || undefined,
    freeBytes: host.freeBytes ?? 70 * 2 ** 30,
    clockSkewMs: host.clockSkewMs ?? 0,
    otherDistribution: host.otherDistribution,
  };
  model.addMachine(machine);
  for (const [path, content] of Object.entries(host.files ?? {})) machine.files[path] = { content, mode: "600" };
  if (role === "none") return;
  writeKubeadmFiles(setting, machine, host);
  const stored = node ?? nodeFor(model, machine, host, allocatable);
  const nodeInfo = { ...stored.status.nodeInfo, bootID: machine.bootId };
  model.tables.nodes.put({ ...stored, status: { ...stored.status, nodeInfo } });
  publishDrivers(model, machine, machine.csiDrivers);
  for (const [key, pod] of wantedStaticPods(machine)) {
    machine.staticPods[key] = pod;
    pod.ready = !dead && startContainer(model, machine, pod);
  }
  writeMirrors(model, machine);
}

function writeKubeadmFiles({ model, spec }: Setting, machine: Machine, host: HostSpec): void {
  const patches = filesIn(machine, PATCHES_DIR);
  if (patches.length && !host.files?.[KUBELET_CONFIG]) {
    const shared = documentIn(machine.files[KUBELET_CONFIG]?.content) ?? {};
    const config = applyPatches(shared, "kubeletconfiguration", asPatches(patches));
    machine.files[KUBELET_CONFIG] = { content: writeYaml(config), mode: "644" };
  }
  if (machine.role !== "control-plane") return;
  const config = {
    ...clusterConfiguration(model),
    kubernetesVersion: host.controlPlaneVersion ?? machine.versions.kubelet,
  };
  const rendering = {
    config,
    nodeName: machine.nodeName,
    address: machine.address,
    hasFlexVolumes: machine.hasFlexVolumes,
    patches,
    proxyEnvironment: spec.proxyEnvironment ?? {},
  };
  for (const component of COMPONENTS) {
    if (component === "etcd" && model.state.externalEtcd) continue;
    machine.files[manifestPath(component)] ??= { content: renderManifest(component, rendering), mode: "600" };
  }
}

function nodeFor(model: Model, machine: Machine, host: HostSpec, allocatable: Labels): Node {
  const { nodeName: name, role, address } = machine;
  const isControlPlane = role === "control-plane";
  const labels = {
    [HOSTNAME]: name,
    "kubernetes.io/os": "linux",
    "kubernetes.io/arch": "amd64",
    ...(isControlPlane && { [CONTROL_PLANE]: "" }),
    ...(host.zone && { "topology.kubernetes.io/zone": host.zone }),
    ...host.labels,
  };
  const taints = host.taints ?? (isControlPlane ? [{ key: CONTROL_PLANE, effect: "NoSchedule" }] : []);
  const nodeInfo = {
    kubeletVersion: `v${machine.versions.kubelet}`,
    containerRuntimeVersion: machine.runtime,
    kernelVersion: machine.kernel,
    osImage: osOf(machine).name,
    operatingSystem: "linux",
  };
  const readiness = host.dead ? "silent" : model.state.noNetworkPlugin ? "no-network" : "ready";
  const addresses = [
    { type: "InternalIP", address },
    { type: "Hostname", address: name },
  ];
  return withConditionTaints({
    kind: "Node",
    metadata: { name, labels },
    spec: { taints: taints.length ? taints : undefined, unschedulable: host.cordoned || undefined },
    status: {
      conditions: conditionsFor(model, readiness),
      addresses,
      allocatable,
      nodeInfo,
      images: host.images?.map((name) => ({ names: [name] })),
    },
  });
}
