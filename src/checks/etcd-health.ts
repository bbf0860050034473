import { listOf } from "../util/text.js";
import { CLUSTER, skipped } from "./findings.js";
import { hasExpiredCertificate } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

export function checkEtcdHealth({ survey, changing }: CheckInput): Finding[] {
  const { etcd, members: hosts } = survey;
  if (!etcd.value) return [skipped("etcd's health", etcd.error)];
  const hasExpired = hosts.some((member) => member.isControlPlane && hasExpiredCertificate(member));
  if (hasExpired && etcd.value.members.some(({ healthy }) => !healthy)) {
    return [skipped("etcd's health", "a control plane's certificates have expired")];
  }
  const { members, alarms } = etcd.value;
  const controlPlanes = changing.filter(({ isControlPlane }) => isControlPlane);
  const severity = controlPlanes.length > 0 ? "blocker" : "warning";
  const findings = members
    .filter(({ healthy }) => !healthy)
    .map(
      ({ name, problem }): Finding => ({
        id: "etcd-unhealthy",
        severity,
        subject: hosts.find(({ nodeName }) => nodeName === name)?.name ?? (name || CLUSTER),
        message: `etcd member ${name || "that never started"} is unhealthy${problem ? `: ${problem}` : ""}. No control plane is changed until every member is healthy.`,
        fix: "Repair the member, or remove it with `etcdctl member remove` if its host is gone.",
        transient: true,
      }),
    );
  if (alarms.length > 0) {
    findings.push({
      id: "etcd-alarm",
      severity,
      subject: CLUSTER,
      message: `etcd has raised ${listOf([...new Set(alarms)])}, and refuses writes until that is cleared.`,
      fix: alarms.some((alarm) => alarm.includes("CORRUPT"))
        ? "Replace the corrupt member, then run `etcdctl alarm disarm`."
        : "Compact and defragment etcd, then run `etcdctl alarm disarm`.",
    });
  }
  if (
    members.filter(({ learner }) => !learner).length === 2 &&
    controlPlanes.some(({ components }) => components.etcd)
  ) {
    findings.push({
      id: "etcd-no-spare",
      severity: "warning",
      subject: CLUSTER,
      message: "etcd has two members and needs both, so the API is away whenever either restarts.",
      fix: "Add a third control plane, or choose a time when the API can be away.",
    });
  }
  return findings;
}
