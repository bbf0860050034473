import { STOPPED_MANIFESTS_DIR } from "../../../host/etcd.js";
import type { HostFacts, HostFile, InstallFacts, NodeFacts } from "../../../host/facts.js";
import { swapInFstab } from "../../linux/facts/boot.js";
import { ENDPOINT } from "../cluster/addons.js";
import { isAdministeredLocally, reportsLocally } from "../cluster/connections.js";
import { digest } from "../memo.js";
import type { Model } from "../model.js";
import type { Machine } from "../state.js";
import {
  BACKUP_PREFIX,
  FSTAB,
  fileAt,
  filesIn,
  KUBELET_CONFIG,
  KUBELET_DEFAULTS,
  KUBELET_DROP_IN,
  KUBELET_FLAGS,
  KUBELET_UNIT,
  manifestPath,
  manifestsOf,
  PATCHES_DIR,
  pathsUnder,
} from "./files.js";
import { isKubeadmRunning } from "./jobs.js";
import { kubeletArgs } from "./kubelet.js";
import { COMPONENTS } from "./manifests.js";
import { socketOf } from "./runtime-socket.js";
import { PACKAGED_DROP_IN, PACKAGED_UNIT } from "./units.js";

export const CLUSTER_ID = digest("the fake cluster's CA", 64);
export const ETCD_BYTES = 24 * 2 ** 20;
const DISK_BYTES = 100 * 2 ** 30;

export function osOf({ install }: Machine): HostFacts["os"] {
  const isRedHat = install.kind === "dnf" || install.kind === "yum";
  return isRedHat
    ? { id: "rocky", name: "Rocky Linux 9.5", like: "rhel centos fedora", version: "9.5" }
    : { id: "ubuntu", name: "Ubuntu 24.04.1 LTS", like: "debian", version: "24.04", codename: "noble" };
}

export function factsOf(model: Model, machine: Machine): HostFacts {
  const { bootId, kernel, cgroupVersion, rebootRequired, otherDistribution } = machine;
  return {
    hostname: machine.nodeName,
    bootId,
    clock: { hostTime: model.now + machine.clockSkewMs, adminTime: model.now, uncertaintyMs: 10 },
    os: osOf(machine),
    utcOffset: "+0000",
    defaultRoute: { address: machine.address, interface: "eth0", gateway: "198.18.0.1" },
    kernel,
    architecture: "amd64",
    cgroupVersion,
    rebootRequired,
    isContainer: machine.builder === "kind" || undefined,
    otherDistribution,
    jobs: Object.entries(machine.jobs).map(([id, { state }]) => ({ id, running: state === "running" })),
    node: machine.role === "none" ? undefined : nodeFacts(model, machine),
  };
}

export function repositoryOf({ install: { kind } }: Machine, series: string): InstallFacts["repository"] {
  if (kind === "binary") return undefined;
  const file = kind === "apt" ? "/etc/apt/sources.list.d/kubernetes.list" : "/etc/yum.repos.d/kubernetes.repo";
  return {
    file,
    url: `https://pkgs.k8s.io/core:/stable:/v${series}/${kind === "apt" ? "deb" : "rpm"}/`,
    legacy: false,
  };
}

function unitFilesOf(machine: Machine): HostFile[] {
  return [
    ...[KUBELET_UNIT, KUBELET_DROP_IN].flatMap((path) => fileAt(machine, path) ?? []),
    ...filesIn(machine, "/etc/systemd/system/kubelet.service.d"),
    ...[KUBELET_FLAGS, KUBELET_DEFAULTS].flatMap((path) => fileAt(machine, path) ?? []),
  ];
}

function nodeFacts(model: Model, machine: Machine): NodeFacts {
  const { kind, held, series, interrupted } = machine.install;
  const isControlPlane = machine.role === "control-plane";
  const [runtime, runtimeVersion] = machine.runtime.split("://");
  const serverAt = (address: string): string => `https://${address}:${ENDPOINT.port}`;
  const backups = pathsUnder(machine, BACKUP_PREFIX);
  const stopped = filesIn(machine, STOPPED_MANIFESTS_DIR);
  const packaged = kind === "binary" ? {} : { [KUBELET_UNIT]: PACKAGED_UNIT, [KUBELET_DROP_IN]: PACKAGED_DROP_IN };
  return {
    name: machine.nodeName,
    clusterId: CLUSTER_ID,
    apiServer: serverAt(reportsLocally(machine) ? machine.address : ENDPOINT.address),
    adminApiServer: isControlPlane
      ? serverAt(isAdministeredLocally(machine) ? "127.0.0.1" : ENDPOINT.address)
      : undefined,
    builder: machine.builder,
    isControlPlane,
    install: { kind, held: [...held], interrupted, repository: repositoryOf(machine, series) },
    versions: { ...machine.versions },
    kubelet: {
      active: machine.kubelet.running !== undefined,
      runningVersion: machine.kubelet.running,
      args: kubeletArgs(machine),
      config: fileAt(machine, KUBELET_CONFIG),
      unitFiles: unitFilesOf(machine),
      editedPackageFiles: Object.entries(packaged).flatMap(([path, text]) =>
        fileAt(machine, path)?.content === text ? [] : [path],
      ),
    },
    runtime: { name: runtime, version: runtimeVersion, socket: socketOf(machine), hasCrictl: true },
    manifests: manifestsOf(machine),
    stoppedManifests: stopped.length > 0 ? stopped : undefined,
    kubeadmBackups: COMPONENTS.filter((name) => !fileAt(machine, manifestPath(name))).flatMap(
      (name) => backups.findLast((path) => path.endsWith(`/${name}.yaml`)) ?? [],
    ),
    kubeadmRunning: isKubeadmRunning(machine),
    patches: filesIn(machine, PATCHES_DIR),
    certificates: Object.entries(machine.certificates).map(([name, expires]) => ({
      name,
      expires,
      isAuthority: /(^|[/-])ca$/.test(name),
    })),
    hasCaKey: isControlPlane,
    disks: ["/var/lib", "/usr", "/etc/kubernetes", "/var/lib/containerd"].map((path) => ({
      path,
      mount: "/",
      freeBytes: machine.freeBytes,
      totalBytes: Math.max(DISK_BYTES, machine.freeBytes),
    })),
    boot: {
      swap: swapInFstab(fileAt(machine, FSTAB)?.content ?? ""),
      swapIsOn: machine.swapIsOn ?? false,
      disabledUnits: ["kubelet", "containerd"].filter((unit) => machine.services[unit]?.enabled === false),
    },
    etcdDataBytes: isControlPlane && !model.state.externalEtcd ? ETCD_BYTES : undefined,
  };
}
