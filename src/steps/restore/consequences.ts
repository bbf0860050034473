import { CLUSTER } from "../../checks/findings.js";
import { MINOR_DOWNGRADE } from "../../checks/rollback/versions.js";
import type { Finding } from "../../checks/types.js";
import type { SnapshotContent } from "../../host/etcd.js";
import { controlPlanesOf } from "../../survey/members.js";
import type { Survey } from "../../survey/types.js";
import { listOf } from "../../util/text.js";
import { minorOf, newest, oldest } from "../../util/version.js";
import { canBumpRevision, etcdMembersOf } from "./members.js";

/** What the operator has to know or do after a restore. The plan says it, and the summary again. */

function warning(id: string, message: string, fix: string): Finding {
  return { id, severity: "warning", subject: CLUSTER, message, fix };
}

export function apiServerVersions(survey: Survey): (string | undefined)[] {
  return controlPlanesOf(survey).map(({ components }) => components["kube-apiserver"]);
}

function joinedSince({ nodes }: SnapshotContent, { members, listedNodes = [] }: Survey): Finding[] {
  const known = new Set(nodes);
  const joined = [...new Set([...members.map(({ nodeName }) => nodeName), ...listedNodes])].filter(
    (name) => !known.has(name),
  );
  if (joined.length === 0) return [];
  const controlPlanes = members.filter((it) => it.isControlPlane && !known.has(it.nodeName)).map(({ name }) => name);
  const restarted = new Set(members.flatMap(({ selected, nodeName }) => (selected ? nodeName : [])));
  const others = joined.filter((name) => !restarted.has(name));
  const fixes = [
    "Give back their labels, taints and annotations, and check their pod CIDRs.",
    controlPlanes.length > 0 && `On ${listOf(controlPlanes)}, run \`kubeadm init phase mark-control-plane\`.`,
    others.length > 0 && `Restart the kubelet of ${listOf(others, 20)} yourself: this run does not reach it.`,
  ];
  const message = `Nodes that the snapshot lacks register anew as their kubelets restart, and lose their pods: ${listOf(joined, 20)}.`;
  return [warning("nodes-not-in-snapshot", message, fixes.filter(Boolean).join(" "))];
}

function outOfReach({ nodes }: SnapshotContent, { members }: Survey): Finding[] {
  const reached = new Set(members.flatMap(({ selected, nodeName }) => (selected ? nodeName : [])));
  const others = nodes.filter((name) => !reached.has(name));
  if (others.length === 0) return [];
  return [
    warning(
      "nodes-only-in-snapshot",
      `The snapshot has Nodes that are gone since, or that this run does not reach: ${listOf(others, 20)}.`,
      "Run `kubectl delete node` for each that is gone, and restart the kubelets of the others.",
    ),
  ];
}

function otherVersion({ configuredVersion }: SnapshotContent, survey: Survey): Finding[] {
  const running = newest(apiServerVersions(survey));
  if (!configuredVersion || !running || configuredVersion === running) return [];
  const earlier = oldest([running, configuredVersion]) ?? running;
  const minorsBack = minorOf(running) - minorOf(earlier);
  const accept = minorsBack === 1 ? ` --accept ${MINOR_DOWNGRADE}` : "";
  const back = minorsBack <= 1 ? `, or \`kuberoll rollback --to ${earlier}${accept}\`` : "";
  return [
    warning(
      "snapshot-other-version",
      `The snapshot has kubeadm-config, kube-proxy and CoreDNS as of v${configuredVersion}, while the control plane stays at v${running}.`,
      `To bring them in line after the restore, run \`kuberoll upgrade --to ${newest([running, configuredVersion])}\`${back}.`,
    ),
  ];
}

function staleCaches(survey: Survey): Finding[] {
  if (canBumpRevision(etcdMembersOf(survey))) return [];
  return [
    warning(
      "restore-stale-caches",
      "etcd before 3.5.10 cannot raise its revision in a restore, so clients may keep what they cached after the snapshot.",
      "kuberoll restarts the kubelets, kube-proxy and CoreDNS. Restart the network plugin and other controllers yourself.",
    ),
  ];
}

export function consequencesOf(snapshot: SnapshotContent, survey: Survey): Finding[] {
  return [
    ...joinedSince(snapshot, survey),
    ...outOfReach(snapshot, survey),
    ...otherVersion(snapshot, survey),
    ...staleCaches(survey),
  ];
}
