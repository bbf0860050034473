import { listOf } from "../util/text.js";
import { CLUSTER, skipped, unchecked } from "./findings.js";
import { hasExpiredCertificate } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

export function checkEtcdHealth({ survey, changing, otherHosts = [], worksOffline }: CheckInput): Finding[] {
  const { etcd, members: hosts } = survey;
  const controlPlanes = changing.filter(({ isControlPlane }) => isControlPlane);
  const elsewhere = [...changing.map(({ name }) => name), ...otherHosts].filter((name) => survey.etcdHosts?.has(name));
  const isAtStake = controlPlanes.length + elsewhere.length > 0;
  if (!etcd.value) {
    // With the API down too, that is the finding, and a playbook that works offline may be the cure.
    const isNeeded = isAtStake && survey.cluster.value && !worksOffline;
    return [(isNeeded ? unchecked : skipped)("etcd's health", etcd.error)];
  }
  const hasExpired = hosts.some((member) => member.isControlPlane && hasExpiredCertificate(member));
  if (hasExpired && etcd.value.members.some(({ healthy }) => !healthy)) {
    return [skipped("etcd's health", "a control plane's certificates have expired")];
  }
  const { members, alarms } = etcd.value;
  const severity = isAtStake ? "blocker" : "warning";
  const hostOfMember = (name: string): string | undefined =>
    [...(survey.etcdHosts ?? [])].find(([, own]) => own === name)?.[0] ??
    hosts.find(({ nodeName }) => nodeName === name)?.name;
  const down = members.filter(({ healthy }) => !healthy);
  const findings = down.map(
    ({ name, problem }): Finding => ({
      id: "etcd-unhealthy",
      severity,
      subject: hostOfMember(name) ?? (name || CLUSTER),
      message: `etcd member ${name || "that never started"} is unhealthy${problem ? `: ${problem}` : ""}. No host of etcd's is changed until every member is healthy.`,
      fix: "Repair the member, or remove it with `etcdctl member remove` if its host is gone.",
      ifAccepted: worksOffline
        ? "The playbook runs, and restarts a member only while the quorum can spare it."
        : undefined,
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
    (elsewhere.length > 0 || controlPlanes.some(({ components }) => components.etcd))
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
