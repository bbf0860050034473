import type { InstallFacts, NodeFacts, PackageName } from "../../host/facts.js";
import type { ClusterSnapshot, DeprecatedApiUse } from "../../kube/snapshot.js";
import type { Budget, Labels, PodSpec, Taint } from "../../kube/types.js";
import type { LinkFault } from "../../util/errors.js";

/** What a shell script that holds `match` does. */
export interface ShellRule {
  match: string;
  /** An inventory name, or `localhost` for the admin host. Any host, if left out. */
  host?: string;
  code?: number;
  stdout?: string;
  stderr?: string;
  seconds?: number;
  /** After this many uses the rule no longer applies. */
  times?: number;
}

export interface HostSpec {
  name: string;
  /** `none` is a host with no kubelet. The default is `worker`. */
  role?: "control-plane" | "worker" | "none";
  nodeName?: string;
  version?: string;
  /** Of the static pods, where it differs from the kubelet's. */
  controlPlaneVersion?: string;
  zone?: string;
  labels?: Labels;
  taints?: Taint[];
  cordoned?: boolean;
  /** Over the default of 8 CPUs, 32Gi and 110 pods. Names with a slash are devices. */
  allocatable?: Labels;
  csiDrivers?: string[];
  /** Full names of the images that were loaded on it by hand. */
  images?: string[];
  install?: InstallFacts["kind"];
  /** The default is all three with apt, and none otherwise. */
  held?: PackageName[];
  builder?: NodeFacts["builder"];
  /** The node works, but connections to it fail in this way. */
  refuses?: LinkFault;
  /** With `externalEtcd`, it runs one of the members as a service. */
  etcdMember?: boolean;
  /** Off for good, and NotReady from the start. */
  dead?: boolean;
  /** A kubelet of this version (`1.33.4`, or `1.33` for any patch) exits as it starts. */
  brokenKubelet?: string;
  /** Its unit has an ExecStartPre or Type=notify, so `systemctl restart` itself fails with a kubelet that cannot start. */
  unitAwaitsKubelet?: boolean;
  /** A static pod, such as `kube-scheduler`, that has no mirror pod for 75 s once a new kubelet has restarted it. */
  lateMirror?: string;
  /** Its old mirror pod stays meanwhile. */
  keepsOldMirror?: boolean;
  rebootRequired?: boolean;
  kernel?: string;
  cgroupVersion?: 1 | 2;
  /** Such as `containerd://1.7.24`. */
  runtime?: string;
  /** What is wrong with any newer containerd here. */
  brokenContainerd?: "no-start" | "no-pods";
  freeBytes?: number;
  clockSkewMs?: number;
  otherDistribution?: string;
  /** By path. Written over the generated ones. */
  files?: Record<string, string>;
}

export interface WorkloadSpec {
  /** `namespace/name`. */
  name: string;
  /** `Pod` has no controller. The default is `Deployment`. */
  kind?: "Deployment" | "StatefulSet" | "DaemonSet" | "Job" | "Pod";
  replicas?: number;
  image?: string;
  labels?: Labels;
  budget?: Omit<Budget["spec"], "selector">;
  requests?: Labels;
  nodeSelector?: Labels;
  /** No two of its pods share a node. */
  onePerNode?: boolean;
  emptyDir?: boolean;
  /** A claim for each pod. A `local` one pins the pod to its node. */
  volume?: "local" | "csi";
  /** The Nodes that its first pods begin on. */
  nodes?: string[];
  startSeconds?: number;
  stopSeconds?: number;
  neverReady?: boolean;
  /** After this long its pods have finished. Without it, a Job ends a minute after its node's cordon. */
  runSeconds?: number;
  /** A Job's pod failure policy does not count an eviction. */
  ignoresDisruptions?: boolean;
  /** On its pods. */
  annotations?: Labels;
  /** A folder of the node that its pods write to. */
  hostPath?: string;
  /** Laid over the generated pod spec. */
  podSpec?: Partial<PodSpec>;
}

export interface OperatorsSpec {
  /** CloudNativePG clusters, each named `namespace/name`. */
  postgres?: { name: string; instances: number }[];
  /** An instance manager on every worker, and these volumes with replicas on the Nodes named. */
  longhorn?: { volumes: { name: string; nodes: string[] }[]; drainPolicy?: string };
  /** An OSD on each of the Nodes named. */
  rook?: { nodes: string[] };
}

/** One revision of a Helm release. */
export interface HelmRevisionSpec {
  /** `namespace/name`. */
  name: string;
  revision?: number;
  /** The default is `deployed`. */
  status?: string;
  driver?: "secret" | "configmap";
  manifest?: string;
  hooks?: { events: string[]; manifest: string }[];
  values?: Record<string, unknown>;
  /** Stored in place of the encoded release, to damage it. */
  record?: string;
}

/** A manifest that kubectl applied, of a kind that the fake only lists. */
export interface AppliedSpec {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string };
  /** The other version that serves it. The default is its group's `v1`. */
  servedAs?: string;
}

export interface WorldSpec {
  /** With `objects`, Nodes that no host stands for get a host of their own name. */
  hosts?: HostSpec[];
  version?: string;
  /** The default is `shop/web`. CoreDNS and kube-proxy come on top. */
  workloads?: WorkloadSpec[];
  operators?: OperatorsSpec;
  /** A surveyed cluster to copy. Nothing is then added that it lacks, but for kubeadm's own ConfigMaps. */
  objects?: Partial<ClusterSnapshot>;
  removedAddons?: ("coredns" | "kube-proxy")[];
  externalEtcd?: boolean;
  /** Nodes are NotReady, and pods that need a network are Pending. */
  noNetworkPlugin?: boolean;
  /** In the manifests from the start. */
  proxyEnvironment?: Record<string, string>;
  /** Until the certificates expire. Negative if they have. */
  certificateDays?: number;
  deprecatedApis?: DeprecatedApiUse[];
  helm?: HelmRevisionSpec[];
  applied?: AppliedSpec[];
  /** Releases on offer besides the built-in ones. */
  releases?: string[];
  /** The versions of containerd on offer, in place of the built-in ones. */
  containerdReleases?: string[];
  shell?: ShellRule[];
  /** The admin host's files, by path. */
  adminFiles?: Record<string, string>;
  /** Milliseconds since 1970. */
  startTime?: number;
  /** Virtual seconds to a real second. Time is instant without it. */
  speed?: number;
}
