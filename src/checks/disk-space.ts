import type { Disk, NodeFacts } from "../host/facts.js";
import { parseQuantity } from "../kube/quantity.js";
import { documentIn, textAt } from "../kube/yaml.js";
import { groupBy } from "../util/collections.js";
import { listOf } from "../util/text.js";
import { type Draft, perHost, type ReachedMember } from "./findings.js";
import { ahead } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

const MIB = 2 ** 20;

/** The free space below which the kubelet evicts pods, as a share or a quantity. */
function evictsBelow({ kubelet }: NodeFacts): string {
  return textAt(documentIn(kubelet.config?.content), "evictionHard", "nodefs.available") ?? "10%";
}

function size(bytes: number): string {
  return bytes < 1024 * MIB ? `${Math.round(bytes / MIB)} MiB` : `${(bytes / 1024 / MIB).toFixed(1)} GiB`;
}

/** Rough, and on the low side: a blocker should mean that the run would fail. */
function bytesNeeded(
  { path, holdsBinaries }: Disk,
  { isControlPlane, facts }: ReachedMember,
  versions: number,
): number {
  const etcd = facts.node.etcdDataBytes ?? 0;
  // The new binaries sit beside the old for a moment.
  if (holdsBinaries || path === "/usr") return 200 * MIB;
  // Packages are staged here, and the etcd snapshot is written here.
  if (path === "/var/lib") return 200 * MIB * versions + etcd;
  // kubeadm copies etcd's data in every upgrade, and the copy before goes only afterwards.
  if (path === "/etc/kubernetes") return 10 * MIB + etcd * Math.min(versions, 2);
  return (isControlPlane ? 500 : 100) * MIB * versions;
}

function readOnlyDraft(hostName: string, folders: readonly string[]): Draft {
  return {
    id: "folder-read-only",
    severity: "blocker",
    message: `The upgrade writes to ${listOf(folders)} on ${hostName}, which is read-only.`,
    fix: "Mount it for writing, or move the binaries to a folder that is, such as /opt/bin.",
    ifAccepted: "The run fails there, unless a hook has made it writable by then.",
  };
}

export function checkDiskSpace({ changing, path }: CheckInput): Finding[] {
  return perHost(changing, (node, member) => {
    const versions = ahead(path, member.kubeletVersion).length || 1;
    return [...groupBy(node.disks, ({ mount }) => mount)].flatMap(([mount, disks]): Draft[] => {
      const locked = disks.filter(({ readOnly }) => readOnly).map((disk) => disk.path);
      if (locked.length > 0) return [readOnlyDraft(member.name, locked)];
      const { freeBytes = 0, totalBytes = 0 } = disks[0] ?? {};
      const needed = disks.reduce((sum, disk) => sum + bytesNeeded(disk, member, versions), 0);
      const message = `${mount} on ${member.name} has ${size(freeBytes)} free, and the upgrade needs about ${size(needed)} there (for ${listOf(disks.map((disk) => disk.path))})`;
      const fix = "Free some space. Unused images and old backups in /etc/kubernetes/tmp are the usual places.";
      if (freeBytes < needed) {
        const ifAccepted = "A download, an install or the etcd backup may fail on a full disk.";
        return [{ id: "disk-space", severity: "blocker", message: `${message}.`, fix, ifAccepted, transient: true }];
      }
      const limit = evictsBelow(node);
      const threshold = limit.endsWith("%") ? (totalBytes * Number.parseFloat(limit)) / 100 : parseQuantity(limit);
      if (freeBytes < threshold || freeBytes - needed >= threshold) return [];
      const crossing = `${message}. That leaves under ${limit}, where its kubelet begins to evict pods.`;
      const ifAccepted = "The kubelet may evict pods, whatever their PodDisruptionBudgets say.";
      return [{ id: "disk-space", severity: "blocker", message: crossing, fix, ifAccepted, transient: true }];
    });
  });
}
