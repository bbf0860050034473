import { HOUR } from "../../util/duration.js";
import { controllerOf, isTerminating, leavesInDrain, runsToCompletion, waitingReason } from "../objects.js";
import type { BatchJob, Pod, PodFailureRule } from "../types.js";
import { type Hazard, hazardsOf } from "./hazards.js";
import { type DrainAction, type DrainRule, matches } from "./rules.js";
import type { Surroundings } from "./surroundings.js";

/** What a drain does with a pod. The plan, its forecast, the rehearsal and the real drain all go by this. */
export interface Verdict {
  action: DrainAction;
  reason: string;
  /** Lower goes first, and has left before the next begins. */
  order: number;
  /** The index of the rule that decided. */
  rule?: number;
  hazards: Hazard[];
}

export interface Judged {
  pod: Pod;
  verdict: Verdict;
}

type Decision = Pick<Verdict, "action" | "reason" | "rule"> & Partial<Pick<Verdict, "order">>;

/** What SIGKILL and SIGTERM make of a container's exit code. */
const KILLED = [137, 143];
const CANNOT_START = /^(ErrImage|ImagePullBackOff|InvalidImageName|CreateContainerConfigError)/;
/** After this long, a pod that is still being created lacks a volume or a secret. */
const CREATING_MS = HOUR;

function catchesEviction({ onExitCodes, onPodConditions = [] }: PodFailureRule): boolean {
  return (
    onPodConditions.some(({ type, status = "True" }) => type === "DisruptionTarget" && status === "True") ||
    (onExitCodes !== undefined &&
      KILLED.some((code) => onExitCodes.values.includes(code) === (onExitCodes.operator === "In")))
  );
}

/** The first rule that matches counts, so one on exit codes may fail the Job before the one that ignores is reached. */
function ignoresDisruptions(job: BatchJob | undefined): boolean {
  const rules = job?.spec.podFailurePolicy?.rules?.filter(catchesEviction) ?? [];
  const ignoring = rules.findIndex(({ onPodConditions }) => onPodConditions?.length);
  return ignoring >= 0 && rules.slice(0, ignoring + 1).every(({ action }) => action === "Ignore");
}

function cannotStart(pod: Pod, now: number): boolean {
  const reason = pod.status.phase === "Pending" ? (waitingReason(pod) ?? "") : "";
  const age = now - Date.parse(pod.metadata.creationTimestamp ?? "");
  return CANNOT_START.test(reason) || (reason === "ContainerCreating" && age > CREATING_MS);
}

function decide(pod: Pod, rules: readonly DrainRule[], around: Surroundings): Decision {
  if (!leavesInDrain(pod)) return { action: "skip", reason: "it belongs to its node, or has finished" };
  const at = rules.findIndex((rule) => matches(rule, pod));
  const rule = rules[at];
  if (rule) return { action: rule.action, order: rule.order, rule: at, reason: `drain rule ${at + 1} says so` };
  if (isTerminating(pod)) return { action: "evict", reason: "it is stopping already" };
  if (!runsToCompletion(pod)) return { action: "evict", reason: "nothing keeps it" };
  if (ignoresDisruptions(around.jobOf(pod))) return { action: "evict", reason: "its Job ignores disruptions" };
  if (cannotStart(pod, around.now())) return { action: "evict", reason: "it has not been able to start" };
  return { action: "wait", reason: `${controllerOf(pod)?.kind} ${controllerOf(pod)?.name} is running` };
}

export function isMoved({ action }: Verdict): boolean {
  return action === "evict" || action === "delete";
}

/** A rule answers a pod's request to be left alone, but is no consent to lose its data. */
export function verdictOn(pod: Pod, rules: readonly DrainRule[], around: Surroundings): Verdict {
  const { order, ...decision } = decide(pod, rules, around);
  const verdict: Verdict = { ...decision, order: order ?? (decision.action === "wait" ? -Infinity : 0), hazards: [] };
  if (!isMoved(verdict) || isTerminating(pod)) return verdict;
  const hazards = hazardsOf(pod, around).filter(({ id }) => id !== "do-not-disrupt" || verdict.rule === undefined);
  return { ...verdict, hazards };
}
