import { selects } from "../objects.js";
import type { LabelSelector, Pod } from "../types.js";

export const DRAIN_ACTIONS = ["evict", "wait", "skip", "delete"] as const;
export type DrainAction = (typeof DRAIN_ACTIONS)[number];

/** One entry of `kuberoll_drain_rules`. What it leaves out matches everything. */
export interface DrainRule {
  namespace?: string;
  selector?: LabelSelector;
  action: DrainAction;
  order?: number;
}

export function matches({ namespace, selector = {} }: DrainRule, { metadata }: Pod): boolean {
  return (namespace === undefined || namespace === metadata.namespace) && selects(selector, metadata.labels);
}

/** As kubectl's `--selector` writes it. */
function selectorText({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string {
  const terms = matchExpressions.map(({ key, operator, values }) => {
    if (operator === "Exists") return key;
    return operator === "DoesNotExist" ? `!${key}` : `${key} ${operator.toLowerCase()} (${values?.join(",")})`;
  });
  return [...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`), ...terms].join(",");
}

/** Such as "wait for app=db in shop". */
export function describeRule({ namespace, selector = {}, action, order }: DrainRule): string {
  const pods = `${selectorText(selector) || "every pod"}${namespace ? ` in ${namespace}` : ""}`;
  return `${action === "wait" ? "wait for" : action} ${pods}${order === undefined ? "" : `, order ${order}`}`;
}
