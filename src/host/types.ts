import type { ReadableApi, WritableApi } from "../kube/types.js";
import type { ContainerdInstall, ContainerdJob, ContainerdQuery, ContainerdReply } from "./containerd.js";
import type { HostFacts, HostFile, InstalledPackages, PackageName } from "./facts.js";

/** Where a host with no packages gets its binaries. */
export type BinarySource = { kind: "download"; mirror: string } | { kind: "pushed" };

export interface KubeadmChoices {
  patchesDir?: string;
  /** Such as `addon/coredns`. Left out where that kubeadm has no such phase. */
  skipPhases: string[];
  ignorePreflightErrors: string[];
  upgradeEtcd: boolean;
  /** The only proxy variables that kubeadm sees, since it copies them into the manifests. */
  proxyEnvironment: Record<string, string>;
}

export type PreflightChoices = Pick<KubeadmChoices, "ignorePreflightErrors" | "proxyEnvironment">;

export interface PatchChoices {
  /** Without it, the container runtime keeps its major and minor version. */
  upgradeRuntime?: boolean;
}

export interface Update {
  name: string;
  version: string;
}

export interface Updates {
  packages: Update[];
  /** Releases of the container runtime that are on offer in a later series, oldest first. */
  withheld: Update[];
}

/** Work that outlives the connection. Every kind can be run again after being cut short. */
export type Job =
  /**
   * Downloads and verifies a release into kuberoll's own folder, with its kubeadm ready to run. Installs nothing
   * and leaves the system's repositories alone.
   */
  | { kind: "stage"; version: string; source: BinarySource }
  /** Pulls those images of a staged release that the host's role needs and lacks. `skip` holds names like `coredns`. */
  | { kind: "pull-images"; version: string; clusterConfiguration: string; skip: string[] }
  /**
   * Installs from the stage, and points the repository at that minor. Afterwards just `hold` are held, of the three,
   * also when it fails. Restarts nothing. Only with `downgrades` does it replace what is newer.
   */
  | {
      kind: "install";
      version: string;
      packages: PackageName[];
      hold: PackageName[];
      onlyInert?: boolean;
      downgrades?: boolean;
    }
  /** Finishes an interrupted dpkg or rpm transaction. */
  | { kind: "repair-packages"; hold: PackageName[] }
  /** Runs the staged kubeadm, with the flags that its version understands. */
  | ({ kind: "kubeadm-upgrade"; action: "apply" | "node"; version: string } & KubeadmChoices)
  /** The preflight phase of `kubeadm upgrade apply` alone, from 1.32 on. Asked only of a host that has `signalContainer`. */
  | ({ kind: "kubeadm-preflight"; version: string } & PreflightChoices)
  /** Puts back what `saveKubelet` kept, and its package where that can be had. Restarts nothing. */
  | { kind: "restore-kubelet"; version: string; hold: PackageName[] }
  /** Upgrades the system's packages other than Kubernetes' own. A repository that cannot be read fails it, unless skipped. */
  | ({ kind: "patch-os"; skipUnreachable?: boolean } & PatchChoices)
  | ContainerdJob
  /** `kubeadm certs renew all`, with no need for the API. */
  | { kind: "renew-certificates" }
  | { kind: "shell"; script: string; environment: Record<string, string>; directory?: string; timeoutMs?: number };

export interface JobStatus {
  /** `lost` means that it began and left no exit code, as after a reboot. */
  state: "absent" | "running" | "exited" | "lost";
  code?: number;
  /** All that it has written so far, or the last 256 KiB of that. */
  stdout: string;
  stderr: string;
}

export interface LockRecord {
  format: 1;
  /** Unique to one process. */
  token: string;
  epoch: number;
  /** For people: `user@machine`, the command, and when it began. */
  holder: string;
  command: string;
  since: string;
  reason?: string;
  /** Rises with every renewal. */
  renewals: number;
}

export interface LockState {
  record: LockRecord;
  /** Since the last renewal, by the host's own clock. */
  ageMs: number;
  released: boolean;
}

export const LOCK_EXPIRY_MS = 30_000;

export interface EtcdHealth {
  members: {
    name: string;
    /** The host in its client URL. */
    address?: string;
    healthy: boolean;
    learner: boolean;
    version?: string;
    sizeBytes?: number;
    problem?: string;
  }[];
  alarms: string[];
}

export interface ReleaseOffer {
  /** The patches of that minor that the host could install. With bare binaries: the one asked for, or the newest. */
  versions: string[];
  /** Where it looked, without credentials. */
  source: string;
  /** When the repository's own copy of its signing key expires, if staging would take it in place of an expired one. */
  keyExpires?: number;
}

export interface HttpRequest {
  url: string;
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  verifyCertificate: boolean;
  /** The task's own, for the admin host's proxy and certificate authorities. */
  environment?: Record<string, string>;
  timeoutMs: number;
}

/** Status 0 means that there was no reply, and `body` says why. */
export interface HttpResponse {
  status: number;
  body: string;
}

export interface RenderRequest {
  /** kubeadm's configuration documents: a ClusterConfiguration, and an InitConfiguration without `patches`. */
  clusterConfiguration: string;
  initConfiguration: string;
  /** By file name. */
  patches: HostFile[];
  proxyEnvironment: Record<string, string>;
}

export interface KubeletQuestion {
  args: string[];
  /** A KubeletConfiguration, in place of the one that `args` names. */
  config: string;
}

export interface ProgramReply {
  code: number;
  output: string;
}

export interface KubeadmReply extends ProgramReply {
  manifests: HostFile[];
  /** The ClusterConfiguration in the form in which this kubeadm stores it. */
  stored?: Record<string, unknown>;
}

/** A container of a static pod, as the runtime has it. */
export interface StaticContainer {
  /** The pod's name without the node's, such as `kube-apiserver`. */
  pod: string;
  namespace: string;
  /** The pod's UID on the host, which is its mirror pod's `kubernetes.io/config.hash`. */
  podHash: string;
  name: string;
  id: string;
}

export interface FactsOptions {
  /** Quicker facts, which may leave out versions, packages, the runtime, the kubelet's config, patches and disks. */
  glance?: boolean;
}

/**
 * What can be asked of a host without changing it. Each method is one remote effect, with no retries.
 * All throw LinkError when the host, or for API calls its API server, cannot be reached.
 */
export interface HostReader extends ReadableApi {
  facts(options?: FactsOptions): Promise<HostFacts>;
  /** The part of `facts` that an install needs, at half the cost. Undefined without a kubelet. */
  installedPackages(): Promise<InstalledPackages | undefined>;
  readFile(path: string): Promise<HostFile | undefined>;
  /** The regular files directly in a folder; none if it is missing. */
  readFolder(path: string): Promise<HostFile[]>;
  exists(path: string): Promise<boolean>;
  /** On the disk that has this folder, or would. A backend that has this also has `receiveSnapshot` and `replaceEtcdData`. */
  freeBytes?(path: string): Promise<number>;
  /** Looks for `1.33` or `1.33.4` through the host's own repository or mirror. */
  findRelease(wanted: string, source: BinarySource): Promise<ReleaseOffer>;
  /** What `patch-os` would install now. Throws if a repository cannot be read. */
  findUpdates?(choices: PatchChoices): Promise<Updates>;
  /** `unknown` when the image is not on the host and its registry gave no clear answer. */
  findImages(images: string[]): Promise<Record<string, "present" | "available" | "missing" | "unknown">>;
  /** The manifests that the installed kubeadm would write, by file name; etcd's only when it is stacked. */
  renderManifests(request: RenderRequest): Promise<HostFile[]>;
  /** Runs a staged kubelet until it has read these settings. It gets no kubeconfig, and none of the real one's folders. */
  askKubelet?(version: string, question: KubeletQuestion): Promise<ProgramReply>;
  /** The same, by the installed kubelet. */
  askInstalledKubelet?(question: KubeletQuestion): Promise<ProgramReply>;
  /** As `renderManifests`, by a staged kubeadm, whose refusal is a reply and no error. */
  askKubeadm?(version: string, request: RenderRequest): Promise<KubeadmReply>;
  /** A backend that has these two also runs every ContainerdJob. */
  findContainerd?(query: ContainerdQuery): Promise<ContainerdInstall>;
  /** Shows the host's configuration to the installed containerd and to a staged one. Neither starts. */
  askContainerd?(version: string): Promise<ContainerdReply>;
  /** The running containers of static pods. Needs no API. */
  staticContainers(): Promise<StaticContainer[]>;
  kubeletLog(lines: number): Promise<string>;
  staticPodLog(pod: string, lines: number): Promise<string>;
  /** Made from the host. */
  http(request: HttpRequest): Promise<HttpResponse>;
  canConnect(address: string, port: number): Promise<boolean>;
  /** When the certificate that a TLS server presents to this host expires, or undefined if it does not answer. */
  servedCertificateExpiry(address: string, port: number): Promise<number | undefined>;
  serviceState(name: string): Promise<{ active: boolean; enabled: boolean }>;
  /** Returns at once, or with `waitMs` as soon as the job ends or that time has passed. */
  jobStatus(id: string, waitMs?: number): Promise<JobStatus>;

  // Control planes only.
  readLock(): Promise<LockState | undefined>;
  readJournal(): Promise<string[]>;
  /** The lines of `writeHistory`. A backend without the two keeps no history. */
  readHistory?(): Promise<string[]>;
  /** Of the etcd that this host's API server uses, stacked or not. Each member is asked itself. */
  etcdHealth(): Promise<EtcdHealth>;
}

export type ServiceAction = "start" | "stop" | "restart" | "reload" | "enable" | "disable";

export interface Host extends HostReader, WritableApi {
  /** Does nothing if a job with this id exists, running or not. Ids are made of `[a-z0-9-]`. */
  startJob(id: string, job: Job): Promise<void>;
  /** Forgets a job that is not running. */
  removeJob(id: string): Promise<void>;
  /** Atomic and flushed to disk; makes missing folders. The temporary file is a dot file, which a kubelet ignores. */
  writeFile(
    path: string,
    content: string | Uint8Array,
    options?: { mode?: string; owner?: string; group?: string },
  ): Promise<void>;
  removeFile(path: string): Promise<void>;
  /** Puts a file where `stage` with a `pushed` source looks for it: `kubelet`, or `kubelet.sha256`. */
  pushBinary(version: string, fileName: string, content: AsyncIterable<Uint8Array>): Promise<void>;
  /** Keeps the installed kubelet, which is `version`, with its configuration. If that version is kept already it does nothing, or with `afresh` keeps the configuration anew. */
  saveKubelet(version: string, options?: { afresh: boolean }): Promise<void>;
  /** Reloads systemd's units, then restarts it. */
  restartKubelet(): Promise<void>;
  controlService(name: string, action: ServiceAction): Promise<void>;
  /** Returns before the host goes down. Does nothing unless the host is still in that boot. */
  reboot(bootId: string): Promise<void>;
  /** Stops a container from `staticContainers`, so that the kubelet starts it afresh. Needs no API. */
  stopContainer(id: string): Promise<void>;
  /** Sends it SIGTERM and returns, leaving it to end in its own time. An API server ends at once on a second one. */
  signalContainer?(id: string): Promise<void>;
  /** Removes stages, kept kubelets, what a restore has not put in place, and the records of ended jobs. */
  tidy(): Promise<void>;
  /** Makes a new key on the host for the kubelet's client certificate, and returns a PEM signing request. */
  requestKubeletCertificate(nodeName: string): Promise<string>;
  /** Makes the kubelet use that key with this certificate from its next start. */
  installKubeletCertificate(certificate: string): Promise<void>;

  // Control planes only.
  /** Signs a kubelet's request with the cluster's CA, and returns the PEM certificate. */
  signKubeletCertificate(request: string): Promise<string>;
  /** Puts `kubeadmBackups`' copy of a manifest back, unless the manifest is there and not empty. */
  restoreManifest(backupPath: string): Promise<void>;
  /** Removes kubeadm's copies of etcd's data, but for the newest and any that etcd runs from. Returns those removed. */
  pruneEtcdCopies?(): Promise<{ path: string; bytes: number }[]>;
  /**
   * Atomically writes the record if there is no lock, or the lock has this token and no higher epoch, or it is
   * released or expired and has a lower epoch. Returns the lock as it then stands.
   */
  claimLock(record: LockRecord): Promise<LockState>;
  /** Marks the lock released if it has this token. Its epoch stays on record. */
  releaseLock(token: string): Promise<void>;
  /** Appends lines, or replaces the journal with them, and flushes. False, with no change, if the lock has a higher epoch. */
  writeJournal(epoch: number, lines: string[], mode: "append" | "replace"): Promise<boolean>;
  /** As `writeJournal`, to a file of its own. */
  writeHistory?(epoch: number, lines: string[], mode: "append" | "replace"): Promise<boolean>;
  /** etcd's snapshot as etcd sends it: the last 32 bytes are the SHA-256 of the rest. */
  etcdSnapshot(): AsyncIterable<Uint8Array>;
  /** Makes `restoreFolder` anew, with this as its private `snapshot.db`. Keeps nothing that has another SHA-256. */
  receiveSnapshot?(dataDir: string, content: AsyncIterable<Uint8Array>, sha256: string): Promise<void>;
  /**
   * If `restoreFolder` has `data/member`, moves any present `member` into `aside` and that one into its place. Then
   * removes the folder. Throws while etcd runs.
   */
  replaceEtcdData?(dataDir: string, aside: string): Promise<void>;
  /** `/etc/kubernetes` as a gzipped tar, without `tmp`, with links followed and with the keys that lie elsewhere. */
  configArchive(): AsyncIterable<Uint8Array>;
}
