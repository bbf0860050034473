import type { Budget, CustomResource, Labels, OwnerReference } from "../../../kube/types.js";
import type { Table } from "../api/store.js";
import type { Model } from "../model.js";

/** Writes the fields, unless they are so already. */
export function amend(
  table: Table<CustomResource>,
  object: CustomResource,
  fields: Pick<CustomResource, "spec" | "status">,
): void {
  const amended = {
    ...object,
    spec: { ...object.spec, ...fields.spec },
    status: { ...object.status, ...fields.status },
  };
  if (JSON.stringify(amended) !== JSON.stringify(object)) table.put(amended);
}

export function ensureBudget(
  model: Model,
  { namespace, name }: { namespace?: string; name: string },
  matchLabels: Labels,
  limit: Pick<Budget["spec"], "minAvailable" | "maxUnavailable">,
  owner?: OwnerReference,
): void {
  if (model.tables.budgets.get(`${namespace}/${name}`)) return;
  const metadata = { name, namespace, ownerReferences: owner && [owner] };
  model.tables.budgets.put({ kind: "PodDisruptionBudget", metadata, spec: { selector: { matchLabels }, ...limit } });
}

export function isCordoned(model: Model, nodeName: string | undefined): boolean {
  return model.tables.nodes.get(nodeName ?? "")?.spec.unschedulable === true;
}
