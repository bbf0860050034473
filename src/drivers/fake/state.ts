import type { InstallFacts, NodeFacts, PackageName } from "../../host/facts.js";
import type { Job, JobStatus, LockRecord } from "../../host/types.js";
import type { DeprecatedApiUse } from "../../kube/snapshot.js";
import type { Labels, Node, Pod } from "../../kube/types.js";
import type { LinkFault } from "../../util/errors.js";
import type { EventType } from "./events.js";
import type { AppliedSpec, ShellRule } from "./spec.js";

/** Everything here is plain data, so that a world can be saved as JSON at any moment. */

export const LEADERS = ["kube-controller-manager", "kube-scheduler"] as const;
export type Leader = (typeof LEADERS)[number];
export type Need = "api" | Leader;

export interface WorldEvent {
  type: EventType;
  subject: string;
  /** Tells the handler whether the event still applies: a UID, a container's id, a kubelet's run. */
  token?: string;
  pod?: Pod;
}

export interface StoredFile {
  content: string;
  mode: string;
}

export interface StaticPod {
  name: string;
  namespace: string;
  hash: string;
  /** The manifest that it was started from. */
  content: string;
  containerId: string;
  ready: boolean;
  restarts: number;
  /** Of a pod that has run to its end. */
  log?: string;
  /** The container that has had SIGTERM, and no longer listens. */
  lingering?: string;
  /** It has been put off, and has never had a container. */
  isWaiting?: boolean;
  /** Its kubelet had no API when it started it, so its mirror pod reads Pending until the kubelet's next sync. */
  unreportedUntil?: number;
  unmirroredUntil?: number;
  /** When the certificate that it loaded at its start expires. */
  certificateExpires?: number;
}

export interface JobRecord extends JobStatus {
  job: Job;
  serial: string;
  step: number;
  stepSince: number;
  /** What one step leaves for the next. */
  notes: Labels;
}

export type KubeadmFault = "exit-0-without-upgrading" | "exit-1-after-upgrading" | "exit-1-in-preflight";

/** With `no-network` its Node reads NotReady. With `no-pods` it reads Ready, and still starts no pod that needs a network. */
export type Sickness = "no-network" | "no-pods";

export interface Machine {
  name: string;
  nodeName: string;
  address: string;
  role: "control-plane" | "worker" | "none";
  power: "on" | "off" | "dead";
  bootId: string;
  isCut: boolean;
  refuses?: LinkFault;
  files: Record<string, StoredFile>;
  install: { kind: InstallFacts["kind"]; held: PackageName[]; interrupted: boolean; series: string };
  builder: NodeFacts["builder"];
  versions: Record<PackageName, string>;
  kubelet: {
    /** Absent while it is down. */
    running?: string;
    /** Changes with every start and stop. */
    run: string;
    /** When this run, or the last one, first reported, and when it stopped. */
    reportedAt: number;
    stoppedAt?: number;
    certificateExpires: number;
    problem?: string;
  };
  brokenKubelet?: string;
  sickness?: Sickness;
  /** It sets in when the kubelet next starts. */
  latentSickness?: Sickness;
  /** It runs a member of an external etcd, which serves from this time on. */
  etcdUpAt?: number;
  /** The cluster that its stacked etcd's data belongs to, if not the first. */
  etcdCluster?: string;
  unitAwaitsKubelet?: boolean;
  lateMirror?: string;
  keepsOldMirror?: boolean;
  kubeadmFaults: KubeadmFault[];
  staged: string[];
  pushed: string[];
  keptKubelets: Record<string, Record<string, StoredFile>>;
  /** By `namespace/name`. */
  staticPods: Record<string, StaticPod>;
  /** The static pod whose predecessor was still stopping, and when the kubelet will sync it again. */
  putOff?: { name: string; until: number };
  /** While a kubelet that kubeadm has restarted reports its static pods unready. */
  unprobed?: { from: number; until: number };
  certificates: Record<string, number>;
  jobs: Record<string, JobRecord>;
  services: Record<string, { active: boolean; enabled: boolean }>;
  devices: Labels;
  csiDrivers: string[];
  lock?: { record: LockRecord; renewedAt: number; released: boolean };
  journal: string[];
  history?: string[];
  rebootRequired: boolean;
  swapIsOn?: boolean;
  /** A boot leaves the machine with a little more or less memory than the one before. */
  hasRebooted?: boolean;
  kernel: string;
  cgroupVersion: 1 | 2;
  runtime: string;
  brokenContainerd?: "no-start" | "no-pods";
  containerdStage?: { version: string; kept: string; isBegun?: boolean };
  /** Where that listens, if not on containerd's socket. */
  runtimeSocket?: string;
  /** It has the folder of FlexVolume's drivers, which kubeadm mounts until 1.36. */
  hasFlexVolumes?: boolean;
  freeBytes: number;
  clockSkewMs: number;
  otherDistribution?: string;
}

export interface Behaviour {
  startMs?: number;
  stopMs?: number;
  runMs?: number;
  neverReady?: boolean;
}

/** Something that the cluster allowed, and that would have hurt a real one. */
export interface Harm {
  time: number;
  kind:
    | "eviction-without-leader"
    | "pod-deleted"
    | "grace-period-cut"
    | "kubeadm-twice"
    | "kubelets-stranded"
    | "etcd-unsafe-upgrade";
  subject: string;
}

export interface ShellRun {
  time: number;
  /** `localhost` for the admin host. */
  host: string;
  script: string;
  environment: Labels;
}

export interface WorldState {
  serial: number;
  startTime: number;
  machines: Record<string, Machine>;
  externalEtcd: boolean;
  etcdAlarms: string[];
  /** Since a restore: the etcd cluster whose objects the API has, and its members' hosts. */
  restoredEtcd?: { cluster: string; hosts: string[] };
  /** By name, the Nodes that a restore has removed, for their kubelets to register again. */
  unregistered?: Record<string, Node>;
  noNetworkPlugin: boolean;
  /** The host that holds each Lease. */
  leaders: Partial<Record<Leader, string>>;
  /** The control plane at which connections through the balancer end; the first, if absent. */
  connectedTo?: string;
  /** Events that came due while what they need was away. */
  parked: Record<Need, WorldEvent[]>;
  /** By workload key, or by UID for a single pod. */
  behaviours: Record<string, Behaviour>;
  /** The current template's hash, by workload key. */
  revisions: Record<string, string>;
  /** The names of each StatefulSet's claim templates, by workload key. */
  claimTemplates: Record<string, string[]>;
  /** The operators' collections that are served. */
  installed: string[];
  /** Longhorn's instance managers that wait for their nodes to be uncordoned. */
  absentManagers: Record<string, Pod>;
  releases: string[];
  containerdReleases?: string[];
  missingImages: string[];
  deprecatedApis: DeprecatedApiUse[];
  applied?: AppliedSpec[];
  shellRules: ShellRule[];
  shellRuns: ShellRun[];
  httpRules: { match: string; status: number; body?: string }[];
  harms: Harm[];
  /** Contents are in base64. */
  adminFiles: Record<string, string>;
}
