import { isInProgress } from "../checks/situation.js";
import type { Finding } from "../checks/types.js";
import { isOurCordon } from "../kube/marks.js";
import { guards, keyOf, ownerSubject, workloadKey, workloadOf } from "../kube/objects.js";
import type { Pod } from "../kube/types.js";
import { EVICTED } from "../steps/node/shared.js";
import { recordedOn } from "../survey/journal.js";
import { CHANGED, STORAGE_HEALTH } from "../survey/journal-entries.js";
import type { Survey } from "../survey/types.js";

/** Tells which findings the journal shows to be the doing of the run that is being resumed. */
export function ownDoing(survey: Survey): (finding: Finding) => boolean {
  const { unfinished, members, cluster, etcdHosts } = survey;
  const underWay = members.filter((member) => isInProgress(survey, member));
  const disturbed = [
    ...underWay.filter(({ name }) => recordedOn(unfinished, name, CHANGED)),
    // A rollback inherits the nodes that the upgrade left out.
    ...members.filter(({ node }) => survey.goesBack && node && isOurCordon(node)),
  ];
  // Its control plane may have taken etcd's quorum or the API with it. All is checked again once they are back.
  if (!cluster.value && disturbed.some(({ isControlPlane }) => isControlPlane)) return () => true;

  const evicted = new Set(underWay.flatMap(({ name }) => Object.keys(recordedOn(unfinished, name, EVICTED) ?? {})));
  const isTouched = (pod: Pod): boolean => {
    const workload = workloadOf(pod);
    const wasEvicted = workload !== undefined && evicted.has(workloadKey(workload));
    return wasEvicted || disturbed.some(({ nodeName }) => nodeName === pod.spec.nodeName);
  };
  const pods = underWay.length + disturbed.length > 0 ? (cluster.value?.pods.filter(isTouched) ?? []) : [];
  const budgets =
    cluster.value?.budgets.filter((maxUnavailable) => pods.some((pod) => guards(maxUnavailable, pod))) ?? [];
  const etcdOnly = [...(etcdHosts?.keys() ?? [])].filter(
    (name) => isInProgress(survey, { name }) && !underWay.some((it) => it.name === name),
  );
  const subjects = new Set([
    ...disturbed.map(({ name }) => name),
    ...etcdOnly,
    ...budgets.map(keyOf),
    ...pods.map(ownerSubject),
  ]);
  // Before each drain the run waits for storage to be as healthy as it recorded at its start.
  const watchesStorage = STORAGE_HEALTH.in(unfinished) !== undefined;
  return ({ id, subject }) =>
    subjects.has(subject) ||
    (watchesStorage && (id === "storage-unhealthy" || (id === "operator-budget-stuck" && evicted.size > 0)));
}
