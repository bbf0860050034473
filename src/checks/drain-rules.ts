import { type DrainAction, describeRule, matches } from "../kube/drain/rules.js";
import { controllerOf, ownerSubject } from "../kube/objects.js";
import type { Pod } from "../kube/types.js";
import { getOrSet, groupBy } from "../util/collections.js";
import { formatDuration } from "../util/duration.js";
import { listOf, plural } from "../util/text.js";
import type { Finding } from "./types.js";
import type { Verdicts } from "./verdicts.js";

const OUTCOMES: Record<DrainAction, string> = {
  evict: "They are evicted, within their PodDisruptionBudgets.",
  wait: "They are left to finish.",
  skip: "They stay on their nodes, and may restart there, whatever their PodDisruptionBudgets say.",
  delete: "Those that cannot be evicted by the drain's timeout are deleted, past their PodDisruptionBudgets.",
};

/** What each of `kuberoll_drain_rules` matches. Hosts may have lists of their own, so rules are told by their text. */
export function ruleFindings({ settings, byPod }: Verdicts): Finding[] {
  const uses = new Map<string, { at: number; action: DrainAction; pods: Pod[]; isShadowed: boolean }>();
  const podsOn = groupBy(byPod, ([pod]) => pod.spec.nodeName);
  for (const [nodeName, { drainRules }] of settings) {
    for (const [at, rule] of drainRules.entries()) {
      const label = `Drain rule ${at + 1} (${describeRule(rule)})`;
      const use = getOrSet(uses, label, () => ({ at, action: rule.action, pods: [] as Pod[], isShadowed: false }));
      for (const [pod, verdict] of podsOn.get(nodeName) ?? []) {
        if (verdict.rule === at) use.pods.push(pod);
        else use.isShadowed ||= matches(rule, pod);
      }
    }
  }
  return [...uses].map(([label, { at, action, pods, isShadowed }]): Finding => {
    const subject = `rule-${at + 1}`;
    if (pods.length > 0) {
      const owners = listOf([...new Set(pods.map(ownerSubject))], 10);
      const message = `${label} matches ${plural(pods.length, "pod")} of ${owners}. ${OUTCOMES[action]}`;
      return { id: "drain-rule", severity: "info", subject, message, fix: "Narrow the rule if that is too much." };
    }
    return {
      id: "drain-rule-unused",
      severity: "warning",
      subject,
      message: `${label} matches no pod that ${isShadowed ? "an earlier rule has not taken" : "a drain would move now"}.`,
      fix: isShadowed
        ? "The first match counts, so put it before that rule."
        : "Check its namespace and selector. It still applies to pods that start later.",
    };
  });
}

/** The Jobs that the drains wait for, oldest first. */
export function jobFindings({ settings, byPod }: Verdicts, now: number): Finding[] {
  const ageOf = ({ metadata }: Pod): number => now - Date.parse(metadata.creationTimestamp ?? "") || 0;
  const awaited = [...byPod]
    .flatMap(([pod, { action, rule }]) => (action === "wait" && rule === undefined ? pod : []))
    .sort((a, b) => ageOf(b) - ageOf(a));
  return [...groupBy(awaited, ownerSubject)].flatMap(([subject, pods]) =>
    pods.slice(0, 1).map((pod): Finding => {
      const nodeNames = listOf([...new Set(pods.map(({ spec }) => spec.nodeName ?? ""))], 3);
      const limit = settings.get(pod.spec.nodeName)?.drainTimeoutMs ?? Infinity;
      const until = Number.isFinite(limit) ? `, for up to ${formatDuration(limit)} at each try` : "";
      return {
        id: "job-running",
        severity: "warning",
        subject,
        message: `${controllerOf(pod)?.kind} ${subject} has been running on ${nodeNames} for ${formatDuration(ageOf(pod))}. The drain waits for it to finish${until}.`,
        fix: "If it needs longer, raise --drain-timeout. If it may start over, give it `action: evict` in kuberoll_drain_rules.",
      };
    }),
  );
}
