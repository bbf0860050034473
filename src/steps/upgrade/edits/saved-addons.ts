import type { AddonOwners } from "../../../checks/drift/addons.js";
import { changesBetween, mergePatchOf } from "../../../checks/drift/changes.js";
import { type ApiClient, refusal } from "../../../kube/client.js";
import { Collection, objectPath, systemPath } from "../../../kube/paths.js";
import type { ApiRequest, KubeObject } from "../../../kube/types.js";
import { type Doc, valueAt, withValue } from "../../../kube/yaml.js";
import { runEntry } from "../../../survey/journal-entries.js";

export const SAVED_ADDONS = runEntry<SavedObject[]>("drift/saved-addons");
export const KUBE_PROXY_PATH = systemPath(Collection.daemonSets, "kube-proxy");
export const COREDNS_PATH = systemPath(Collection.deployments, "coredns");
export const COREDNS_ROLE_PATH = objectPath(Collection.clusterRoles, { name: "system:coredns" });
export const DNS_SERVICE_PATH = systemPath(Collection.services, "kube-dns");

export interface SavedObject {
  path: string;
  /** Absent for an object that was not there. */
  content?: Doc;
}

/** The objects that kubeadm would overwrite or create, and that must end as they began. Settings come before pods. */
function pathsToSave({ kubeProxy, coreDns }: AddonOwners): string[] {
  const proxy = [systemPath(Collection.configMaps, "kube-proxy"), KUBE_PROXY_PATH];
  const dns = [systemPath(Collection.configMaps, "coredns"), COREDNS_ROLE_PATH, COREDNS_PATH, DNS_SERVICE_PATH];
  return [...(kubeProxy === "kubeadm" ? [] : proxy), ...(coreDns === "kubeadm" ? [] : dns)];
}

/** kubeadm keeps the replicas, and an autoscaler may move them meanwhile. */
function contentOf(object: KubeObject): Doc {
  const { labels = {}, annotations = {} } = object.metadata;
  const [spec, data, rules, subjects] = ["spec", "data", "rules", "subjects"].map((field) => valueAt(object, field));
  const content: Doc = JSON.parse(JSON.stringify({ metadata: { labels, annotations }, spec, data, rules, subjects }));
  return [
    ["spec", "replicas"],
    ["metadata", "annotations", "deployment.kubernetes.io/revision"],
    ["metadata", "annotations", "deprecated.daemonset.template.generation"],
  ].reduce((result, path) => withValue(result, path, undefined), content);
}

export function saveAddons(api: ApiClient, owners: AddonOwners): Promise<SavedObject[]> {
  return saveObjects(api, pathsToSave(owners));
}

export function saveObjects(api: ApiClient, paths: readonly string[]): Promise<SavedObject[]> {
  return Promise.all(
    paths.map(async (path) => {
      const object = await api.find<KubeObject>(path);
      return { path, content: object && contentOf(object) };
    }),
  );
}

/** Makes the object as `wanted` says, given its present content. True if that was a change. */
export async function converge(api: ApiClient, path: string, wanted: (content: Doc) => Doc): Promise<boolean> {
  let changed = false;
  await api.update<KubeObject>(path, (object) => {
    const content = contentOf(object);
    const changes = changesBetween(content, wanted(content));
    if (changes.length === 0) return undefined;
    changed = true;
    return mergePatchOf(changes);
  });
  return changed;
}

export async function removeIfPresent(api: ApiClient, path: string): Promise<boolean> {
  if (!(await api.find(path))) return false;
  const request: ApiRequest = { method: "DELETE", path };
  const response = await api.send(request);
  if (response.status >= 300 && response.status !== 404) throw refusal(request, response);
  return true;
}
