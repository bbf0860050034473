import { hasFinished } from "../../kube/objects.js";
import { parseQuantity } from "../../kube/quantity.js";
import type { Node, Pod } from "../../kube/types.js";
import { valueAt } from "../../kube/yaml.js";
import { listOf } from "../../util/text.js";
import type { KubeletEdit } from "./kubelet-edit.js";

/** A kubelet that restarts leaves containers running, but admits each pod anew, and ends those that it turns down. */

const DEFAULT_MAX_PODS = 110;
const NEED_A_DRAIN = [
  // What these managers have given to running containers would not fit.
  /^(cpu|memory|topology)Manager(Policy|Scope)/,
  /^reserved(SystemCPUs|Memory)$/,
  // Pods may no longer fit, or be evicted with no regard for their budgets.
  /^(kube|system|qos)Reserved/,
  /^(enforceNodeAllocatable|evictionHard|evictionSoft|mergeDefaultEvictionSettings|localStorageCapacityIsolation)/,
  // Running pods may rely on what it was.
  /^(allowedUnsafeSysctls|enableControllerAttachDetach|featureGates|memorySwap|podLogsDir|userNamespaces)$/,
];

/** How many pods the node will take, if the change bears on that. */
export function podLimit({ after, fields }: KubeletEdit, node: Node | undefined): number | undefined {
  if (!fields.includes("maxPods") && !fields.includes("podsPerCore")) return undefined;
  const cores = parseQuantity(String(valueAt(node?.status, "allocatable", "cpu") ?? 0));
  return Math.min(Number(after.maxPods) || DEFAULT_MAX_PODS, Math.floor(Number(after.podsPerCore) * cores) || Infinity);
}

export function running(pods: readonly Pod[]): Pod[] {
  return pods.filter((pod) => !hasFinished(pod));
}

/** Undefined if a restart is enough. */
export function drainReason(edit: KubeletEdit, node: Node | undefined, pods: readonly Pod[]): string | undefined {
  const fields = edit.fields.filter((field) => NEED_A_DRAIN.some((pattern) => pattern.test(field)));
  if (fields.length > 0) return `for ${listOf(fields)}`;
  const [limit, { length }] = [podLimit(edit, node), running(pods)];
  return limit !== undefined && length > limit ? `as it runs ${length} pods, and will take ${limit}` : undefined;
}
