import type { InventoryHost } from "../ansible/inventory/types.js";
import type { HostFacts, HostFile, NodeFacts } from "../host/facts.js";
import type { EtcdHealth, LockState } from "../host/types.js";
import type { ObjectName, Revision } from "../kube/helm.js";
import type { ImageStates } from "../kube/images.js";
import type { PatchFile } from "../kube/patches.js";
import type { ReleaseData } from "../kube/releases/schema.js";
import type { ClusterSnapshot, DeprecatedApiUse } from "../kube/snapshot.js";
import type { Node } from "../kube/types.js";
import type { KuberollError } from "../util/errors.js";
import type { Reading } from "../util/reading.js";
import type { PastRun } from "./history.js";
import type { UnfinishedRun } from "./journal.js";
import type { NewerObjects } from "./read-newer-objects.js";

export const CONTROL_PLANE_COMPONENTS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"] as const;
export type Component = (typeof CONTROL_PLANE_COMPONENTS)[number] | "etcd";

/** An inventory host that was contacted: it has facts, or a failure. */
export interface Contact {
  host: InventoryHost;
  facts?: HostFacts;
  failure?: KuberollError;
  /** It has no SSH, and the port of Talos's API is open. */
  answersAsTalos?: boolean;
}

/** A node of the cluster, joined with what its host showed. */
export interface Member {
  /** The inventory's name for it, or the Node's if it is in no inventory. */
  name: string;
  nodeName: string;
  isControlPlane: boolean;
  /** Within `--limit`. */
  selected: boolean;
  host?: InventoryHost;
  /** Absent for a host that was not reached, or is outside `--limit`. */
  facts?: HostFacts & { node: NodeFacts };
  /** Absent while the API is down. */
  node?: Node;
  /** The running kubelet's. */
  kubeletVersion?: string;
  /** By their manifests' image tags, or the mirror pods' if the host was not reached. A missing manifest has no entry. */
  components: Partial<Record<Component, string>>;
}

/** The read-only picture of hosts and cluster. */
export interface Survey {
  takenAt: number;
  releases: ReleaseData;
  clusterId?: string;
  contacts: Contact[];
  /** The inventory's hosts that `--limit` leaves out. */
  outsideLimit?: ReadonlySet<string>;
  /** Control planes, then workers, each in inventory order. */
  members: Member[];
  /** `error` when no API server answered. */
  cluster: Reading<ClusterSnapshot>;
  /** Where the API is not relied on, the names of the Nodes that it listed all the same. */
  listedNodes?: string[];
  etcd: Reading<EtcdHealth>;
  /** The hosts that hold a member of etcd which is not stacked, each with its name if that can be told. */
  etcdHosts?: ReadonlyMap<string, string | undefined>;
  /** The control plane's mirror pods that do not read ready, though the components themselves say that they are. */
  answering?: ReadonlySet<string>;
  /** By host, kubeadm's copies of the manifests that the unfinished run's own kubeadm has moved away. */
  movedAway?: ReadonlyMap<string, readonly string[]>;
  /** A lock that is neither released nor expired. */
  lock?: LockState;
  unfinished?: UnfinishedRun;
  /** The request is a rollback. Only then are the next three set. */
  goesBack?: boolean;
  /** The unfinished upgrade whose place it takes. */
  replaced?: UnfinishedRun;
  history?: Reading<PastRun[]>;
  /** Absent unless an API server goes back. */
  newerObjects?: Reading<NewerObjects[]>;
  /** What their registries say of the images of the pods that drains move. */
  podImages?: ImageStates;
  /** Absent unless the path removes an API. */
  storedApis?: StoredApis;
  /** By control plane, the patches that the request gives it. They may hold secrets. */
  suppliedPatches?: ReadonlyMap<string, PatchFile[]>;
  /** It may hold secrets. */
  drift?: DriftReading;
  /** What steps have read for their own tasks. It may hold secrets. */
  taskReadings?: ReadonlyMap<string, Reading<unknown>>;
  /** The highest that the lock has had. It rises with every run. */
  epoch?: number;
  /** Why `unfinished` cannot be trusted. */
  journalError?: string;
}

/** What was looked up for one version path. */
export interface TargetReadings {
  /** By member, then version. Hosts with the same repository share one answer. `value` is whether it is on offer. */
  packages: Map<string, Map<string, Reading<{ offered: boolean; source: string; keyExpires?: number }>>>;
  /** By image, as one control plane sees them. */
  images: Reading<ImageStates>;
  /** By control plane. */
  deprecatedApis: Map<string, Reading<DeprecatedApiUse[]>>;
}

export interface RemovedObject extends ObjectName {
  /** The first that does not serve it. */
  minor: number;
}

export interface HelmRevision extends Revision {
  storage: "secret" | "configmap";
  /** If not, it is a later one that did not deploy. */
  startsUpgrade: boolean;
  manifest: RemovedObject[];
  hooks: RemovedObject[];
  error?: string;
}

export interface AppliedObject extends RemovedObject {
  namespace?: string;
  servedAs: string;
}

/** Where the cluster has stored manifests with APIs that are to go. It holds names alone. */
export interface StoredApis {
  /** Those whose removals were looked for. */
  minors: number[];
  /** Only the revisions that have such an object, or cannot be read. */
  helm: Reading<HelmRevision[]>;
  applied: Reading<AppliedObject[]>;
}

export interface HostDrift {
  /** The patches on the host, from `PATCHES_DIR` and `otherFolder`. */
  patches: PatchFile[];
  otherFolder?: { path: string; error?: string };
  /** On a control plane: what its kubeadm writes without any patch. */
  rendered?: Reading<HostFile[]>;
  /** On a control plane: what kubeadm-config names and the host lacks. */
  missingPaths?: Reading<string[]>;
}

/** What the survey lacks for telling hand edits from kubeadm's work. It may hold secrets, so it is never saved. */
export interface DriftReading {
  /** The members on which kubeadm has yet to run, by name. */
  hosts: Map<string, HostDrift>;
}
