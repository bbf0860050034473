import { DEFAULT_GRACE_SECONDS } from "../kube/drain/eviction.js";
import type { Hazard } from "../kube/drain/hazards.js";
import { isMoved } from "../kube/drain/verdict.js";
import { isTerminating, keyOf, ownerSubject } from "../kube/objects.js";
import type { Pod } from "../kube/types.js";
import { groupBy } from "../util/collections.js";
import { formatDuration, MINUTE } from "../util/duration.js";
import { listOf } from "../util/text.js";
import type { HostsOf } from "./findings.js";
import type { Finding } from "./types.js";
import type { Verdicts } from "./verdicts.js";

const OVERDUE_MS = MINUTE;
const MARK_SAFE = 'annotate the pods cluster-autoscaler.kubernetes.io/safe-to-evict: "true"';

const ADVICE: Record<Hazard["id"], Required<Pick<Finding, "fix" | "ifAccepted">>> = {
  "unmanaged-pod": {
    fix: "Delete it, give it a controller, or have it waited for by kuberoll_drain_rules.",
    ifAccepted: "The pod is evicted and is not recreated.",
  },
  "emptydir-data": {
    fix: `If it is scratch, ${MARK_SAFE}.`,
    ifAccepted: "The pods are evicted and their emptyDir data is lost.",
  },
  "hostpath-data": {
    fix: `Tie it to its node with a nodeSelector. If every node has that folder or it is scratch, ${MARK_SAFE}.`,
    ifAccepted: "The pods are evicted, and may start on another node without their data.",
  },
  "do-not-disrupt": {
    fix: "Ask its owner, and say what to do with it in kuberoll_drain_rules: wait, evict or skip.",
    ifAccepted: "The pods are evicted like any other.",
  },
  "pod-stranded": {
    fix: "Check the nodes' cordons, taints and labels against the pods' placement, or make room.",
    ifAccepted: "The pods are evicted and stay Pending.",
  },
  "image-only-on-node": {
    fix: "Push the image to a registry, load it on every node that the pods may use, or tie them to their node.",
    ifAccepted: "The pods are evicted, and may not start where they land.",
  },
};

/** What the evictions themselves destroy or wait for. `foreseen` are the hazards that only the forecast shows. */
export function evictionFindings(
  { byPod, settings }: Verdicts,
  foreseen: readonly (Hazard & { pod: Pod })[],
  hostsOf: HostsOf,
  now: number,
): Finding[] {
  const hazards = [...byPod].flatMap(([pod, { hazards }]) => hazards.map((hazard) => ({ ...hazard, pod })));
  const pods = [...byPod].flatMap(([pod, verdict]) => (isMoved(verdict) ? pod : []));
  return [
    ...hazardFindings([...hazards, ...foreseen], hostsOf),
    ...pods.filter(isTerminating).flatMap((pod) => stuckTerminating(pod, now)),
    ...graceFindings(pods, (pod) => settings.get(pod.spec.nodeName)?.maxGraceSeconds),
  ];
}

function hazardFindings(hazards: readonly (Hazard & { pod: Pod })[], hostsOf: HostsOf): Finding[] {
  return [...groupBy(hazards, ({ id, subject }) => `${id}:${subject}`).values()].flatMap((group) =>
    group.slice(0, 1).map(({ id, subject, reason }): Finding => {
      const nodeNames = [...new Set(group.map(({ pod }) => pod.spec.nodeName ?? ""))];
      const message = `${subject} on ${listOf(nodeNames, 3)} ${reason}.`;
      return { id, severity: "blocker", subject, hosts: hostsOf(nodeNames), message, ...ADVICE[id] };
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
