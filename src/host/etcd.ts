import { MANIFESTS_DIR, STATE_DIR } from "./facts.js";

/** Where a restore keeps kubeadm's manifests while the control plane is stopped. */
export const STOPPED_MANIFESTS_DIR = `${STATE_DIR}/stopped-manifests`;
/** Of the static pod in which etcd's own tool restores a snapshot. */
export const RESTORE_MANIFEST = `${MANIFESTS_DIR}/kuberoll-restore.yaml`;

/** A restore works inside etcd's data folder, which may be a mount point, so that moving data is only a rename. */
export function restoreFolder(dataDir: string): string {
  return `${dataDir}/kuberoll-restore`;
}

/** A snapshot ends with the SHA-256 of the rest. */
export const CHECKSUM_BYTES = 32;

/** What an etcd snapshot says of itself. It holds no secret. */
export interface SnapshotContent {
  bytes: number;
  /** Of the whole file. */
  sha256: string;
  revision: number;
  /** The version that etcd's members had agreed on, such as `3.5.0`. */
  etcdVersion?: string;
  members: { name: string; peerUrls: string[] }[];
  /** As `NodeFacts.clusterId`, for each CA that the cluster published. None if its ConfigMaps are encrypted. */
  clusterIds: string[];
  nodes: string[];
  /** The latest renewal of a Lease. */
  takenAt?: number;
  /** The one in kubeadm-config. */
  configuredVersion?: string;
  apiServerVersions: string[];
  /** The keys with which its objects are encrypted, each as `provider:name`. */
  encryptionKeys: string[];
}

/** `damage` completes "The file ...". */
export type SnapshotFile = { content: SnapshotContent; damage?: undefined } | { content?: undefined; damage: string };

export const DAMAGE = {
  empty: "is empty",
  foreignFormat: "is not an etcd database",
  short: "is cut short",
  unsigned: "has no checksum, so it is a copy of a member's database or is cut short",
  checksum: "does not match its checksum",
} as const;
