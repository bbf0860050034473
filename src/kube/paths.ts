/** Every collection that kuberoll reads, across namespaces. */
export const Collection = {
  nodes: "/api/v1/nodes",
  pods: "/api/v1/pods",
  services: "/api/v1/services",
  configMaps: "/api/v1/configmaps",
  secrets: "/api/v1/secrets",
  events: "/api/v1/events",
  claims: "/api/v1/persistentvolumeclaims",
  volumes: "/api/v1/persistentvolumes",
  budgets: "/apis/policy/v1/poddisruptionbudgets",
  deployments: "/apis/apps/v1/deployments",
  statefulSets: "/apis/apps/v1/statefulsets",
  daemonSets: "/apis/apps/v1/daemonsets",
  jobs: "/apis/batch/v1/jobs",
  leases: "/apis/coordination.k8s.io/v1/leases",
  csiNodes: "/apis/storage.k8s.io/v1/csinodes",
  attachments: "/apis/storage.k8s.io/v1/volumeattachments",
  validatingWebhooks: "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
  mutatingWebhooks: "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
  clusterRoles: "/apis/rbac.authorization.k8s.io/v1/clusterroles",
  clusterRoleBindings: "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
  roleBindings: "/apis/rbac.authorization.k8s.io/v1/rolebindings",
  cephClusters: "/apis/ceph.rook.io/v1/cephclusters",
  longhornVolumes: "/apis/longhorn.io/v1beta2/volumes",
  longhornReplicas: "/apis/longhorn.io/v1beta2/replicas",
  longhornSettings: "/apis/longhorn.io/v1beta2/settings",
  postgresClusters: "/apis/postgresql.cnpg.io/v1/clusters",
} as const;

export const SYSTEM_NAMESPACE = "kube-system";
export const NODE_LEASE_NAMESPACE = "kube-node-lease";

export function inNamespace(collection: string, namespace: string): string {
  const cut = collection.lastIndexOf("/");
  return `${collection.slice(0, cut)}/namespaces/${encodeURIComponent(namespace)}${collection.slice(cut)}`;
}

export function objectPath(collection: string, { namespace, name }: { namespace?: string; name: string }): string {
  return `${namespace ? inNamespace(collection, namespace) : collection}/${encodeURIComponent(name)}`;
}

export function systemPath(collection: string, name: string): string {
  return objectPath(collection, { namespace: SYSTEM_NAMESPACE, name });
}
