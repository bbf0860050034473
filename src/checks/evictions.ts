import { consentNeeded, dataVolumes } from "../kube/consent.js";
import { isTerminating, keyOf, leavesInDrain } from "../kube/objects.js";
import type { Pod } from "../kube/types.js";
import { groupBy } from "../util/collections.js";
import { formatDuration, MINUTE } from "../util/duration.js";
import { listOf } from "../util/text.js";
import { ownerSubject } from "./drain-budgets.js";
import { type HostsOf, hostNamesIn } from "./findings.js";
import { drained } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

const DEFAULT_GRACE_SECONDS = 30;
const OVERDUE_MS = MINUTE;

/** What the evictions themselves destroy or wait for, wherever the pods then go. */
export function checkEvictions(input: CheckInput): Finding[] {
  const graceByNode = new Map(
    drained(input).map((member) => [member.nodeName, input.settingsOf(member).maxGraceSeconds]),
  );
  const pods = (input.survey.cluster.value?.pods ?? []).filter(
    (pod) => graceByNode.has(pod.spec.nodeName ?? "") && leavesInDrain(pod),
  );
  return [
    ...consentFindings(pods, hostNamesIn(input.survey)),
    ...pods.filter(isTerminating).flatMap((pod) => stuckTerminating(pod, input.survey.takenAt)),
    ...graceFindings(pods, (pod) => graceByNode.get(pod.spec.nodeName ?? "")),
  ];
}

function consentFindings(pods: readonly Pod[], hostsOf: HostsOf): Finding[] {
  const needs = pods.flatMap((pod) => consentNeeded(pod).map((consent) => ({ ...consent, pod })));
  return [...groupBy(needs, ({ id, subject }) => `${id}:${subject}`)].flatMap(([waiver, group]) =>
    group.slice(0, 1).map(({ id, subject, pod }): Finding => {
      const nodeNames = [...new Set(group.map((each) => each.pod.spec.nodeName ?? ""))];
      const [nodes, hosts] = [listOf(nodeNames, 3), hostsOf(nodeNames)];
      const consent = `pass --accept ${waiver}, or list that in kuberoll_accept`;
      if (id === "unmanaged-pod") {
        return {
          id,
          severity: "blocker",
          subject,
          hosts,
          message: `Pod ${subject} on ${nodes} has no controller, so nothing brings it back after a drain.`,
          fix: `Delete it or give it a controller. To let it go, ${consent}.`,
          ifAccepted: "The pod is evicted and is not recreated.",
        };
      }
      const volumes = listOf(dataVolumes(pod).map(({ name }) => name));
      return {
        id,
        severity: "blocker",
        subject,
        hosts,
        message: `${subject} keeps data in emptyDir ${volumes}, which is lost in the drain of ${nodes}.`,
        fix: `If it is scratch, annotate the pods cluster-autoscaler.kubernetes.io/safe-to-evict: "true", ${consent}.`,
        ifAccepted: "The pods are evicted and their emptyDir data is lost.",
      };
    }),
  );
}

/** `deletionTimestamp` is when the grace period ends, not when it began. */
function stuckTerminating(pod: Pod, now: number): Finding[] {
  const overdue = now - Date.parse(pod.metadata.deletionTimestamp ?? "");
  if (!(overdue > OVERDUE_MS)) return [];
  const { finalizers = [] } = pod.metadata;
  return [
    {
      id: "pod-stuck-terminating",
      severity: "warning",
      subject: keyOf(pod),
      message: `Pod ${keyOf(pod)} should have gone ${formatDuration(overdue)} ago, and the drain of ${pod.spec.nodeName} would wait for it.`,
      fix:
        finalizers.length > 0
          ? `Find out why finalizer ${listOf(finalizers)} is not being removed.`
          : "Look in the node's kubelet log for a container or volume that will not stop.",
    },
  ];
}

function graceFindings(pods: readonly Pod[], limitOf: (pod: Pod) => number | undefined): Finding[] {
  const graceOf = (pod: Pod): number => pod.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
  const cut = pods.filter((pod) => !isTerminating(pod) && graceOf(pod) > (limitOf(pod) ?? Number.POSITIVE_INFINITY));
  return [...groupBy(cut, ownerSubject)].flatMap(([subject, group]) =>
    group.slice(0, 1).map((pod) => ({
      id: "grace-period-cut",
      severity: "warning",
      subject,
      message: `drain_grace_period cuts the time that ${listOf(group.map(keyOf))} may take to stop from ${graceOf(pod)}s to ${limitOf(pod)}s.`,
      fix: "Raise drain_grace_period, or set it to -1 to give every pod its own.",
    })),
  );
}
