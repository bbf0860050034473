import { CLUSTER } from "../../checks/findings.js";
import type { Finding } from "../../checks/types.js";
import type { SnapshotContent } from "../../host/etcd.js";
import { controlPlanesOf } from "../../survey/members.js";
import type { Survey } from "../../survey/types.js";
import { DAY, formatDuration } from "../../util/duration.js";
import { listOf, plural } from "../../util/text.js";
import { minorOf, newest, oldest, seriesOf } from "../../util/version.js";
import { apiServerVersions } from "./consequences.js";
import { etcdMembersOf } from "./members.js";

/** Whether this cluster can run from that snapshot. */

export function blocker(id: string, message: string, fix: string, ifAccepted?: string): Finding {
  return { id, severity: "blocker", subject: CLUSTER, message, fix, ifAccepted };
}

/** Nothing if it is this cluster's. */
export function checkOrigin({ clusterIds, nodes }: SnapshotContent, survey: Survey): Finding | undefined {
  const fix = "Give a snapshot of this cluster, or the inventory of that one.";
  if (nodes.length === 0) return blocker("snapshot-foreign", "The snapshot holds no Node of any cluster.", fix);
  const its = `Its Nodes are ${listOf(nodes)}.`;
  if (clusterIds.length > 0 && !clusterIds.includes(survey.clusterId ?? ""))
    return blocker("snapshot-foreign", `The snapshot is of another cluster: it has another CA. ${its}`, fix);
  const doubt =
    clusterIds.length === 0
      ? "its copy of the cluster's CA is encrypted or missing"
      : // Clusters may share a CA.
        !controlPlanesOf(survey).some(({ nodeName }) => nodes.includes(nodeName)) &&
        "it has this cluster's CA, but none of its control planes";
  if (!doubt) return undefined;
  const message = `The snapshot cannot be shown to be this cluster's: ${doubt}. ${its}`;
  return blocker("snapshot-unproven", message, "Make sure where it was taken.", "It is restored all the same.");
}

function checkEtcdVersion({ etcdVersion }: SnapshotContent, survey: Survey): Finding[] {
  const running = oldest(etcdMembersOf(survey).map(({ version }) => version));
  if (!etcdVersion || !running || minorOf(etcdVersion) <= minorOf(running)) return [];
  const message = `etcd ${seriesOf(etcdVersion)} wrote the snapshot, and a member here runs ${running}, which cannot read that.`;
  return [blocker("snapshot-too-new", message, "Give an earlier snapshot, or put that etcd in every manifest first.")];
}

function checkKubernetesVersion(snapshot: SnapshotContent, survey: Survey): Finding[] {
  const wrote = newest([snapshot.configuredVersion, ...snapshot.apiServerVersions]);
  const running = oldest(apiServerVersions(survey));
  if (!wrote || !running) return [];
  const ahead = minorOf(wrote) - minorOf(running);
  const message = `Kubernetes v${wrote} wrote the snapshot, and an API server here is v${running}`;
  // In the middle of an upgrade the API servers differ, and the cluster has lived with that already.
  const isAsNow = minorOf(wrote) <= minorOf(newest(apiServerVersions(survey)) ?? running);
  if (ahead > 0 && !isAsNow) {
    const ifAccepted = "Objects that the older release cannot read may keep it or its controllers from working.";
    const fix = `Give a snapshot from v${seriesOf(running)} or earlier.`;
    return [blocker("snapshot-too-new", `${message}.`, fix, ahead === 1 ? ifAccepted : undefined)];
  }
  if (ahead >= -1) return [];
  return [
    blocker(
      "snapshot-too-old",
      `${message}, so its objects would skip a minor.`,
      "Give a later snapshot.",
      "Objects in removed API versions may be unreadable, and kubeadm may refuse kubeadm-config until you correct it.",
    ),
  ];
}

export function checkVersions(snapshot: SnapshotContent, survey: Survey): Finding[] {
  return [...checkEtcdVersion(snapshot, survey), ...checkKubernetesVersion(snapshot, survey)];
}

export function describeTime({ takenAt }: Pick<SnapshotContent, "takenAt">): string {
  return takenAt === undefined ? "an unknown time" : `${new Date(takenAt).toISOString().slice(0, 19)}Z`;
}

/** The Leases bear the hosts' time. */
export function describeLoss(snapshot: SnapshotContent, hostTime: number): Finding {
  const ageMs = snapshot.takenAt === undefined ? undefined : hostTime - snapshot.takenAt;
  const age = ageMs !== undefined && (ageMs > 2 * DAY ? plural(Math.floor(ageMs / DAY), "day") : formatDuration(ageMs));
  return {
    id: "restore-loses-changes",
    severity: "warning",
    subject: CLUSTER,
    message: `The snapshot is from ${describeTime(snapshot)}${age ? `, ${age} ago` : ""}. Every later change to the cluster's objects is lost: pods made since are stopped, and those deleted since come back. What is in volumes does not go back.`,
    fix: "If etcd still answers, `kuberoll run backup` first gives you a way to return.",
  };
}
