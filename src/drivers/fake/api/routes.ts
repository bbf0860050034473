import { meets } from "../../../kube/objects.js";
import { Collection } from "../../../kube/paths.js";
import type { KubeObject, Requirement } from "../../../kube/types.js";
import { valueAt } from "../../../kube/yaml.js";
import type { Model } from "../model.js";
import { KINDS, type Kind } from "./store.js";

export const OPERATOR_KINDS = [
  "cephClusters",
  "longhornVolumes",
  "longhornReplicas",
  "longhornSettings",
  "postgresClusters",
] as const;

export interface Route {
  kind: Kind;
  /** As the API's messages name it, such as `pods`. */
  resource: string;
  namespace?: string;
  name?: string;
  /** `namespace/name`. */
  key: string;
  subresource?: string;
  query: URLSearchParams;
}

const KIND_BY_PATH = new Map<string, Kind>(KINDS.map((kind) => [Collection[kind], kind]));
const PATH =
  /^(\/api\/v1|\/apis\/[^/]+\/[^/]+)(?:\/namespaces\/([^/]+))?\/([^/?]+)(?:\/([^/?]+))?(?:\/([^/?]+))?(?:\?(.*))?$/;

/** Undefined for a path that is not served. */
export function routeOf(model: Model, path: string): Route | undefined {
  const [, group, namespace, resource = "", name, subresource, query] = path.match(PATH) ?? [];
  const kind = KIND_BY_PATH.get(`${group}/${resource}`);
  if (!kind || (OPERATOR_KINDS.some((it) => it === kind) && !model.state.installed.includes(kind))) return undefined;
  const key = decodeURIComponent(namespace ? `${namespace}/${name}` : `${name}`);
  return { kind, resource, namespace, name, key, subresource, query: new URLSearchParams(query) };
}

function requirementsOf(selector: string | null): Requirement[] {
  return (selector?.match(/(?:[^,(]|\([^)]*\))+/g) ?? []).map((term) => {
    const [, not, key = "", operator = "", list = ""] =
      term.trim().match(/^(!?)([^\s=!]+)\s*(!=|==?|notin|in)?\s*\(?([^)]*)/) ?? [];
    if (!operator) return { key, operator: not ? "DoesNotExist" : "Exists" };
    return { key, operator: ["!=", "notin"].includes(operator) ? "NotIn" : "In", values: list.split(/\s*,\s*/) };
  });
}

export function filterOf({ namespace, query }: Route): (object: KubeObject) => boolean {
  const labels = requirementsOf(query.get("labelSelector"));
  const fields = requirementsOf(query.get("fieldSelector"));
  return (object) =>
    (!namespace || object.metadata.namespace === namespace) &&
    labels.every((requirement) => meets(requirement, object.metadata.labels ?? {})) &&
    fields.every((requirement) =>
      meets(requirement, { [requirement.key]: String(valueAt(object, ...requirement.key.split(".")) ?? "") }),
    );
}
